// Whether a user's loss and its two derivatives belong together.
#pragma once

#include <string>

#include "rmtfast/loss.hpp"

namespace rmtfast {

// Our own losses, which need no such check.
class BuiltInLoss : public Loss {
 public:
  using Loss::Loss;
};

// Compares finite differences with the derivatives, for each of `y` at a score within `reach` of
// `centre`. Returns the text of a refusal, or nothing if they agree.
std::string derivative_mismatch(const Loss& loss, const Vector& y, double centre, double reach);

}  // namespace rmtfast
