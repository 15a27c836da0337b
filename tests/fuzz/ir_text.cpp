// The parser or the verifier refuses the text, or else the function's own text is valid too.
#include <stdexcept>

#include "taichi/ir/error.h"
#include "taichi/ir/text.h"
#include "taichi/ir/verify.h"
#include "tests/fuzz/fuzzer.h"

void read_input(std::string_view input) {
  using namespace taichi::ir;
  std::string text;
  try {
    const Function function = parse(input);
    verify(function);
    text = to_text(function);
  } catch (const std::invalid_argument&) {
    return;
  } catch (const InternalError&) {
    return;
  } catch (const Refusal&) {
    return;
  }
  verify(parse(text));
}
