// Convex losses ℓ(y, s) of a target y and a score s, and their proximal map ξ.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "rmtfast/types.hpp"

namespace rmtfast {

// To add a loss, derive from this and define `evaluate`. Methods work on whole arrays of `count`
// contiguous numbers, none overlapping, and may be called from several threads at once.
class RMTFAST_API Loss {
 public:
  enum class Kind {
    margin,      // A function of y·s, for y = ±1.
    regression,  // For any real y. The built-in ones are functions of s − y.
    counts,      // For y ≥ 0. The score is the logarithm of its mean.
    softmax      // Of a score for each class. Only `Robust::classifier` takes it.
  };
  struct Traits {
    std::string name;
    Kind kind = Kind::regression;
    // False if ℓ′ jumps somewhere.
    bool differentiable = true;
    // The margins y·s, or the residuals s − y, at which ℓ′ or ℓ″ jumps.
    std::vector<double> kinks = {};
    // For a loss that is not differentiable: the name of the nearest one that is.
    std::string smooth_relative = {};
  };

  explicit Loss(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Loss();
  const Traits& traits() const { return traits_; }
  bool is_softmax() const { return traits_.kind == Kind::softmax; }
  bool is_margin() const { return traits_.kind == Kind::margin; }
  bool is_for_counts() const { return traits_.kind == Kind::counts; }

  // The ascending scores at which ℓ(y, ·) has a kink.
  std::vector<double> kinks(double y) const;

  // ℓ, ∂ℓ/∂s and ∂²ℓ/∂s². Any output may be null. At a kink, either side's value will do.
  virtual void evaluate(Index count, const double* y, const double* score, double* value,
                        double* first, double* second) const = 0;

  // The root of ξ = u − κℓ′(y, ξ) for κ ≥ 0 and, unless `slope` is null, ∂ξ/∂u = 1/(1 + κℓ″), which
  // is 0 where ξ rests on a jump of ℓ′. NaN in gives NaN out. Runs on the calling thread, and
  // checks nothing. The default is Newton's method inside a bracket; override it with a closed
  // form.
  virtual void proximal(Index count, const double* y, const double* u, const double* kappa,
                        double* xi, double* slope) const;

 private:
  Traits traits_;
};

using LossPtr = std::shared_ptr<const Loss>;

// The Huber threshold, in standard deviations, that is 95% efficient under Gaussian noise.
inline constexpr double kHuberThreshold = 1.345;

RMTFAST_API LossPtr logistic_loss();       // ln(1 + e^(−ys))
RMTFAST_API LossPtr exponential_loss();    // e^(−ys)
RMTFAST_API LossPtr hinge_loss();          // max(0, 1 − ys)
RMTFAST_API LossPtr squared_hinge_loss();  // max(0, 1 − ys)²
RMTFAST_API LossPtr squared_loss();        // (s − y)²
RMTFAST_API LossPtr absolute_loss();       // |s − y|
// r²/2 for |r| ≤ threshold, and linear beyond, with r = s − y.
RMTFAST_API LossPtr huber_loss(double threshold = kHuberThreshold);

// The deviance 2(y·ln(y/μ) − y + μ) of the mean μ = eˢ. Counts over unequal exposures are fitted as
// the rates y/exposure, with their weights times the exposure.
RMTFAST_API LossPtr poisson_loss();

RMTFAST_API LossPtr softmax_loss();  // ln Σ_c exp s_c − s_y

// Compares finite differences with a loss's derivatives, for each of `y` at a score within `reach`
// of `centre`. Returns the text of a refusal, or nothing if they agree.
RMTFAST_API std::string derivative_mismatch(const Loss& loss, const Vector& y, double centre,
                                            double reach);

struct Proximal {
  Vector xi, slope;
};

// Loss::proximal with checks and threads, to a few ulps of max(|ξ|, |u|/(1 + κℓ″)). An argument of
// length 1 is repeated. `slope` stays empty unless asked for.
RMTFAST_API Proximal xi(const Loss& loss, VectorRef u, VectorRef kappa, VectorRef y,
                        bool with_slope = false);

}  // namespace rmtfast
