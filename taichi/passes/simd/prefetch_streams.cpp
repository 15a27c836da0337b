// A processor follows only a dozen streams by itself, and a field of large elements has one for
// each component. Without a hint, such a loop waits for memory and then computes, in turns.
#include "taichi/passes/simd/prefetch_streams.h"

#include <set>

#include "taichi/passes/rewriter.h"
#include "taichi/passes/simd/lane_shapes.h"

namespace taichi::passes {
namespace {

constexpr size_t kMinStreams = 16;
constexpr int64_t kMinBufferBytes = 1 << 20;  // Less stays in the cache.
constexpr int64_t kStreamBytes = 4096;        // Accesses that are closer share a stream.
constexpr int64_t kBytesAhead = 128;

class Prefetcher : public Rewriter {
 public:
  Prefetcher(const Task& task, std::set<const Op*> leaders)
      : Rewriter(task.function), lanes_(task.lanes), leaders_(std::move(leaders)) {}

 private:
  void visit(const Op& op) override {
    if (leaders_.contains(&op)) {
      const int64_t ahead = lanes_ + kBytesAhead / Type(op.buffer->type).bytes();
      b_.emit(OpKind::prefetch, {}, {get(op.indices()[0])},
              {.imm = op.imm + ahead, .buffer = get(op.buffer)});
    }
    copy(op);
  }

  int lanes_;
  std::set<const Op*> leaders_;
};

}  // namespace

void prefetch_streams(Task& task) {
  if (task.lanes == 1 || task.kind != TaskKind::plain) return;
  const Op& loop = *task.loop();
  const LaneShapes shapes(task.function, loop, 1);
  std::set<std::pair<const Buffer*, int64_t>> streams;
  std::set<const Op*> leaders;
  ir::walk(loop.body(), [&](const Op& op) {
    if (!op.is_access() || shapes[op.indices()[0]].stride != 1) return;
    const int64_t size = Type(op.buffer->type).bytes();
    if (op.buffer->bytes() < kMinBufferBytes) return;
    if (streams.emplace(op.buffer, op.imm * size / kStreamBytes).second) leaders.insert(&op);
  });
  if (leaders.size() >= kMinStreams) task.function = Prefetcher(task, std::move(leaders)).run();
}

}  // namespace taichi::passes
