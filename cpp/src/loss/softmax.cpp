// The softmax's name among the losses. Its formulas, of k scores, are in solvers/softmax/link.hpp.
#include <stdexcept>

#include "loss/consistency.hpp"

namespace rmtfast {
namespace {

class SoftmaxLoss : public BuiltInLoss {
 public:
  SoftmaxLoss() : BuiltInLoss({"softmax", Kind::softmax}) {}
  void evaluate(Index, const double*, const double*, double*, double*, double*) const override {
    throw std::invalid_argument("loss must be a function of one score here, but is 'softmax'");
  }
};

}  // namespace

LossPtr softmax_loss() { return std::make_shared<SoftmaxLoss>(); }

}  // namespace rmtfast
