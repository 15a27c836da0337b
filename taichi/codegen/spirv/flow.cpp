#include "taichi/codegen/spirv/flow.h"

#include <array>

namespace taichi::codegen::spirv {

Words branch(Module& m, Id test, const Words& types, const std::function<Words()>& yes,
             const std::function<Words()>& no) {
  std::array blocks = {m.fresh(), m.fresh()};
  const Id after = m.fresh();
  m.effect(spv::OpSelectionMerge, {after, spv::SelectionControlMaskNone});
  m.effect(spv::OpBranchConditional, {test, blocks[0], blocks[1]});
  std::array<Words, 2> values;
  for (size_t side = 0; side < 2; ++side) {
    m.start_block(blocks[side]);
    values[side] = side == 0 ? yes() : no();
    blocks[side] = m.block();
    m.effect(spv::OpBranch, {after});
  }
  m.start_block(after);
  Words results;
  for (size_t k = 0; k < types.size(); ++k) {
    results.push_back(
        m.emit(spv::OpPhi, types[k], {values[0][k], blocks[0], values[1][k], blocks[1]}));
  }
  return results;
}

Words loop(Module& m, const Words& types, const Words& initial,
           const std::function<Id(const Words&)>& test,
           const std::function<Words(const Words&)>& step) {
  const Id before = m.block();
  const Id header = m.fresh();
  const Id body = m.fresh();
  const Id bottom = m.fresh();
  const Id after = m.fresh();
  m.effect(spv::OpBranch, {header});
  m.start_block(header);
  Words state;
  std::vector<size_t> blanks;
  for (size_t k = 0; k < types.size(); ++k) {
    state.push_back(m.emit(spv::OpPhi, types[k], {initial[k], before, 0, bottom}));
    blanks.push_back(m.position() - 1);
  }
  const Id goes_on = test(state);
  m.effect(spv::OpLoopMerge, {after, bottom, spv::LoopControlMaskNone});
  m.effect(spv::OpBranchConditional, {goes_on, body, after});

  m.start_block(body);
  const Words next = step(state);
  for (size_t k = 0; k < blanks.size(); ++k) m.patch(blanks[k], next[k]);
  m.effect(spv::OpBranch, {bottom});
  m.start_block(bottom);
  m.effect(spv::OpBranch, {header});
  m.start_block(after);
  return state;
}

}  // namespace taichi::codegen::spirv
