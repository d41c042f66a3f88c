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

}  // namespace rmtfast
