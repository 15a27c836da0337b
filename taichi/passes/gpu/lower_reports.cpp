// Turns reports into stores to a mailbox that the host reads.
//
//   check failed, x    becomes    if failed and no fault came first: mailbox[fault] = tag, site, x
//
// Runs after watch_loops, which adds checks.
#include "taichi/passes/gpu/lower_reports.h"

#include "taichi/ir/error.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

using enum OpKind;

class ReportLowering : public Rewriter {
 public:
  ReportLowering(const Function& task, const Mailbox& mailbox, int64_t stack_bytes)
      : Rewriter(task),
        mailbox_(mailbox),
        stack_bytes_(stack_bytes),
        header_(view(Scalar::u32)),
        words_(view(Scalar::u64)) {}

 private:
  const Buffer* view(Scalar type) {
    const ir::Size count{mailbox_.first_print_word + mailbox_.print_words};
    return b_.function().add_buffer({.storage = ir::Storage::shared,
                                     .type = type,
                                     .axes = {{{count, {1}}}},
                                     .slot = mailbox_.slot});
  }

  void visit(const Op& op) override {
    if (op.kind == check) {
      report_fault(get(op.guard()), op.imm, op.site, get(std::span(op.operands).subspan(1)));
    } else if (op.kind == call) {
      Op* const used = b_.emit(thread, Scalar::i32, {}, {.imm = int(ir::Thread::stack_used)});
      Op* const has_room = b_.apply_constant(lt, used, stack_bytes_);
      report_fault(b_.negate(has_room), int(ir::Fault::recursion), op.site, {});
      b_.when(has_room, [&] { copy(op); });
    } else if (op.kind == print) {
      report_print(op);
    } else {
      copy(op);
    }
  }

  Op* number(int64_t value) { return b_.integer(Scalar::u32, value); }

  Op* as_word(Op* value) {
    return b_.cast(value->type.is_float() ? b_.bit_cast(value, value->type.as_unsigned()) : value,
                   Scalar::u64);
  }

  void write(Op* position, int64_t origin, int64_t fault, int site, const Values& values) {
    Values words{b_.arg(Scalar::u64, mailbox_.tag_slot),
                 b_.integer(Scalar::u64, fault | int64_t{site} << 8 | std::ssize(values) << 32)};
    for (Op* value : values) words.push_back(as_word(value));
    for (Op* word : words) {
      b_.emit(store, {}, {b_.boolean(true), word, b_.cast(position, Scalar::i32)},
              {.imm = origin++, .buffer = words_});
    }
  }

  void report_fault(Op* failed, int64_t fault, int site, const Values& values) {
    if (std::ssize(values) + 2 > mailbox_.first_print_word - mailbox_.fault_word) {
      throw ir::Refusal("the message of an assertion has too many numbers for a GPU");
    }
    Op* const first =
        b_.emit(swap_if, Scalar::u32, {failed, number(1), number(0), b_.zero(Scalar::i32)},
                {.buffer = header_});
    b_.when(b_.both(failed, b_.apply_constant(eq, first, 0)),
            [&] { write(number(0), mailbox_.fault_word, fault, site, values); });
  }

  void report_print(const Op& op) {
    const int64_t size = std::ssize(op.operands) + 2;
    Op* const cursor = b_.integer(Scalar::i32, 1);
    // A full mailbox takes no more requests, which could run the count around.
    Op* const asks = b_.apply_constant(le, b_.load(header_, {cursor}), mailbox_.print_words);
    Op* const position = b_.emit(atomic, Scalar::u32, {asks, number(size), cursor},
                                 {.buffer = header_, .combiner = add});
    b_.when(asks, [&] {
      Op* const fits = b_.apply_constant(le, position, mailbox_.print_words - size);
      b_.when(fits,
              [&] { write(position, mailbox_.first_print_word, 0, op.site, get(op.operands)); });
      Op* const is_last =
          b_.both(b_.negate(fits), b_.apply_constant(lt, position, mailbox_.print_words));
      b_.emit(store, {}, {is_last, b_.zero(Scalar::u64), b_.cast(position, Scalar::i32)},
              {.imm = mailbox_.first_print_word, .buffer = words_});  // No tag is zero.
    });
  }

  Mailbox mailbox_;
  int64_t stack_bytes_;
  const Buffer* header_;
  const Buffer* words_;
};

}  // namespace

Function lower_reports(const Function& task, const Mailbox& mailbox, int64_t stack_bytes) {
  return ReportLowering(task, mailbox, stack_bytes).run();
}

}  // namespace taichi::passes
