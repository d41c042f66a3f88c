#include "solvers/iterative/newton.hpp"

#include "base/checks.hpp"
#include "fit/penalty.hpp"
#include "solvers/iterative/sweep.hpp"

namespace rmtfast::iterative {
namespace {

// The relative noise of an objective. Below it, a decrement that stops falling will fall no more.
template <class T>
constexpr double kNoise = std::is_same_v<T, float> ? 1e-6 : 1e-11;
constexpr Index kMostStalls = 12, kMostSteps = 250, kMostPasses = 10000;
// A step whose relative decrement is above this changes the curvature enough for new moments. So
// many passes for one step show that they are stale, and cost far more than they do.
constexpr double kLongStep = 3e-2;
constexpr Index kSlowStep = 10;
// Per unit of score: the least damping, and that which follows a step that was too long.
constexpr double kLeastDamping = 1e-8, kFirstDamping = 3e-2;

}  // namespace

template <class T>
Newton<T>::Newton(const Outline& outline, Passes& passes)
    : outline_(outline),
      passes_(passes),
      preconditioner_(outline.has_covariance() ? by_covariance<T>(outline, passes)
                                               : by_diagonal<T>(outline, passes)) {
  pass_.in_float = std::is_same_v<T, float>;
}

template <class T>
void Newton<T>::count_pass() {
  passes_made_ += 1;
  work_done_ += pass_.folds.size();
}

template <class T>
Vector Newton<T>::pooled(Vector values) const {
  const Index k = outline_.outputs;
  for (Index first = 0; outline_.softmax && first < values.size(); first += k)
    values.segment(first, k).setConstant(values.segment(first, k).sum());
  return values;
}

// Under the softmax, the coefficients of a feature that move sum to zero, and every step keeps
// that.
template <class T>
void Newton<T>::load(View<double> fits, const IndexVector& folds) {
  const Index d = outline_.outputs, p = outline_.columns();
  moving_.setOnes(fits.rows());
  for (Index k = 0; k < folds.size(); ++k) {
    auto fit = fits.middleRows(k * d, d).eigen();
    auto moving = moving_.segment(k * d, d);
    for (Index j = 0; folds[k] >= 0 && j < d; ++j) {
      if (outline_.fixed_scores(j, folds[k]) == 0) continue;
      fit.row(j).setZero();
      fit(j, p) = outline_.fixed_scores(j, folds[k]);
      moving[j] = 0;
    }
    const double count = std::max(1.0, moving.sum());
    for (Index column = 0; outline_.softmax && column <= p; ++column) {
      Eigen::Map<Vector> feature(&fit(0, column), d);
      feature -= feature.dot(moving) / count * moving;
    }
  }
  point_.load(fits);
  for (Batch<T>* batch : {&step_, &direction_}) {
    batch->coef.reset(p, fits.rows());
    batch->intercept.setZero(fits.rows());
  }
  units_ = outline_.units.replicate(folds.size(), 1);
  pass_.folds = folds;
  pass_.damping = kLeastDamping * units_.cwiseInverse();
}

// Leaves the gradient in residual_. The objective is no scale for its own decrement: a wild target
// would drown it, and it may be negative. So the scale is the penalty, plus what a Newton step
// would gain on a row of typical slope and curvature, plus what rounding leaves of a large
// intercept.
template <class T>
typename Newton<T>::Local Newton<T>::evaluate(const Batch<T>& at, bool refresh) {
  pass_.moments = refresh ? preconditioner_->needs() : Pass::Moments::none;
  Local local;
  local.totals = passes_.slopes(pass_, at, residual_, work_.coef);
  count_pass();
  if (!outline_.intercept) residual_.intercept.setZero();
  const Index stride = at.coef.stride();
  const T *B = at.coef.data(), *step = step_.coef.data(), ridge = T(ridge_);
  T* gradient = residual_.coef.data();
  const double* penalised = outline_.penalised.data();
  const Matrix sums = sweep(at.coef, 3, [=](Index j, T* sum) {
    const Index row = j * stride;
    const T on = T(penalised[j]);
#pragma omp simd
    for (Index c = 0; c < stride; ++c) {
      const T b = on * B[row + c], g = gradient[row + c] + ridge * b;
      gradient[row + c] = g;
      sum[c] += b * b;
      sum[stride + c] += g * g;
      sum[2 * stride + c] += g * step[row + c];
    }
  });
  const Vector penalty = ridge_ / 2 * sums.col(0), size = local.totals.col(kSlopeSize);
  const Vector curvature = local.totals.col(kCurvature);
  const Vector reach = ratios(size, curvature).cwiseMin(units_);
  local.objective = pooled(local.totals.col(kLoss) + penalty);
  local.scale = pooled(penalty + size.cwiseProduct(reach) / 2 +
                       1e-14 * curvature.cwiseProduct(at.intercept.cwiseAbs2()));
  local.bound = pooled(moving_.cwiseProduct(sums.col(1)) / ridge_);
  local.slope = pooled(sums.col(2) + residual_.intercept.cwiseProduct(step_.intercept));
  return local;
}

template <class T>
void Newton<T>::refresh(const Local& local) {
  if (pass_.moments == Pass::Moments::none) return;
  preconditioner_->update(work_.coef, {local.totals.col(kCurvature), moving_, ridge_, work_done_});
}

// step += moved·direction, and then direction = memory·direction − work, where the softmax first
// takes from `work` its mean over a fit's classes. Returns the direction's penalised squares.
template <class T>
Vector Newton<T>::turn(const Vector& moved, const Vector& memory) {
  const Index k = outline_.outputs, width = moved.size(), stride = step_.coef.stride();
  const bool softmax = outline_.softmax;
  const Vector shares = ratios(moving_, pooled(moving_));
  if (softmax) work_.intercept -= shares.cwiseProduct(pooled(work_.intercept));
  step_.intercept += moved.cwiseProduct(direction_.intercept);
  direction_.intercept = memory.cwiseProduct(direction_.intercept) - work_.intercept;

  const Block<T> lengths = by_column<T>(moved), memories = by_column<T>(memory),
                 parts = by_column<T>(shares);
  const T *alpha = lengths.data(), *beta = memories.data(), *share = parts.data();
  T *step = step_.coef.data(), *direction = direction_.coef.data(), *descent = work_.coef.data();
  const double* penalised = outline_.penalised.data();
  return sweep(step_.coef, 1, [=](Index j, T* sum) {
    T *s = step + j * stride, *v = direction + j * stride;
    const T *z = descent + j * stride, on = T(penalised[j]);
    const Index run = softmax && width > k ? k : stride;
    for (Index first = 0; first < width; first += run) {
      T total = 0;
      if (softmax) {
#pragma omp simd reduction(+ : total)
        for (Index c = first; c < first + run; ++c) total += z[c];
      }
#pragma omp simd
      for (Index c = first; c < first + run; ++c) {
        const T next = beta[c] * v[c] - (z[c] - share[c] * total);
        s[c] += alpha[c] * v[c];
        v[c] = next;
        sum[c] += on * next * next;
      }
    }
  });
}

// From work_ = M⁻¹·gradient, until each size, ⟨r, M⁻¹r⟩, is below its goal. A problem of size 0
// stays where it is. Fills step_, and returns its decrements.
template <class T>
Vector Newton<T>::conjugate_gradients(Vector size, const Vector& goal) {
  const Index width = size.size(), stride = step_.coef.stride();
  Vector decrement = Vector::Zero(width);
  step_.coef.reset(outline_.columns(), width);
  step_.intercept.setZero();
  Vector squares = turn(decrement, decrement);
  for (Index taken = 1;; ++taken) {
    const Vector curvature = pooled(passes_.hessian_times(direction_, work_) + ridge_ * squares);
    count_pass();
    const Vector length = ratios(size, curvature);
    decrement += length.cwiseProduct(size);
    if (outline_.intercept) residual_.intercept += length.cwiseProduct(work_.intercept);
    const Block<T> lengths = by_column<T>(length);
    const T *alpha = lengths.data(), *v = direction_.coef.data(), *product = work_.coef.data();
    const double *penalised = outline_.penalised.data(), ridge = ridge_;
    sweep(step_.coef, 0, [=, r = residual_.coef.data()](Index j, T*) {
      const Index row = j * stride;
      const T shift = T(ridge * penalised[j]);
#pragma omp simd
      for (Index c = 0; c < stride; ++c)
        r[row + c] += alpha[c] * (product[row + c] + shift * v[row + c]);
    });
    Vector next = pooled(preconditioner_->apply(residual_, work_));
    // One that is far past its goal would go on into rounding.
    next = (length.array() > 0 && next.array() > 1e-4 * goal.array()).select(next, 0);
    squares = turn(length, ratios(next, size));
    if (taken == kMostSteps || !(next.array() > goal.array()).any()) return decrement;
    size = next;
  }
}

// A length is good if the objective still falls there, or has fallen enough on the way. The slope
// judges too, since rounding may hide the fall. False if some problem has no such length.
template <class T>
bool Newton<T>::search_line(Local& local, const Vector& decrement, bool slow_step) {
  constexpr double sufficient = 1e-4;
  constexpr Index most_trials = 24;
  const Index width = decrement.size(), stride = step_.coef.stride();
  const bool long_step = ratios(decrement, local.scale).maxCoeff() > kLongStep;
  Vector length = (decrement.array() > 0).cast<double>();
  pass_.damping = (pass_.damping / 4).cwiseMax(kLeastDamping * units_.cwiseInverse());
  for (Index trials = 1;; ++trials) {
    const Block<T> lengths = by_column<T>(length);
    const T *t = lengths.data(), *B = point_.coef.data(), *step = step_.coef.data();
    sweep(step_.coef, 0, [=, moved = direction_.coef.data()](Index j, T*) {
      const Index row = j * stride;
#pragma omp simd
      for (Index c = 0; c < stride; ++c) moved[row + c] = B[row + c] + t[c] * step[row + c];
    });
    direction_.intercept = point_.intercept + length.cwiseProduct(step_.intercept);
    Local trial = evaluate(direction_, long_step || slow_step || trials > 1);
    bool accepted = true;
    for (Index c = 0; c < width; ++c) {
      const double rise = trial.objective[c] - local.objective[c];
      const double promised = length[c] * decrement[c], slope = trial.slope[c];
      const bool fell = rise <= kNoise<T> * std::fabs(local.objective[c]) - sufficient * promised;
      const bool good = std::isfinite(rise) && (slope <= 0 || (fell && slope < 0.9 * decrement[c]));
      if (length[c] == 0 || good) continue;
      // The nearer of the minima that the slopes and the values point to.
      double share = decrement[c] / (decrement[c] + slope);
      if (!fell) share = std::min(share, promised / (2 * (rise + promised)));
      share = share > 0.1 ? std::min(share, 0.5) : 0.1;
      length[c] = trials < most_trials ? length[c] * share : 0;
      if (!outline_.softmax)
        pass_.damping[c] = std::max(2 * pass_.damping[c] / share, kFirstDamping / units_[c]);
      accepted = false;
    }
    if (!accepted) continue;
    std::swap(point_, direction_);
    local = std::move(trial);
    refresh(local);
    return trials <= most_trials;
  }
}

// The preconditioner's own decrement costs no pass, but is too small, by about as much as at the
// last step. A diagonal one can also hide a direction altogether, which the bound cannot.
template <class T>
Solved Newton<T>::solve(View<double> fits, const IndexVector& folds, double z, Accuracy accuracy) {
  ridge_ = fit::penalty_curvature(z);
  passes_made_ = 0;
  load(fits, folds);
  Local local = evaluate(point_, true);
  refresh(local);
  Report report;
  Vector shortfall = Vector::Ones(fits.rows()), tolerance;
  const double diagonal = preconditioner_->needs() == Pass::Moments::squares;
  double least = HUGE_VAL;
  for (Index stalls = 0;; ++report.iterations) {
    Vector size = pooled(preconditioner_->apply(residual_, work_));
    const Vector damped = (100 * pass_.damping.cwiseProduct(units_)).cwiseMax(1);
    const Vector estimate = ratios(size.cwiseProduct(shortfall).cwiseProduct(damped), local.scale);
    const Vector bound = diagonal * ratios(local.bound, local.scale);
    if (report.iterations == 0)
      tolerance = (accuracy.reduction * estimate).cwiseMax(accuracy.tolerance);
    const Vector excess =
        estimate.cwiseQuotient(tolerance).cwiseMax(bound.cwiseQuotient(30 * tolerance.cwiseSqrt()));
    const bool finite = excess.allFinite() && size.allFinite() && local.objective.allFinite();
    const double worst = excess.maxCoeff();
    report.residual = finite ? std::sqrt(estimate.cwiseMax(1e-3 * bound).maxCoeff()) : HUGE_VAL;
    report.converged = finite && worst <= 1;
    // The first step measures the shortfall, so it is always taken.
    if (!finite || (report.converged && report.iterations > 0)) break;
    const bool within_noise = estimate.maxCoeff() < kNoise<T>;
    // Floats may be too coarse long before that, and doubles then take over.
    if (stalls < kMostStalls)
      stalls = worst <= least / 2 ? 0 : stalls + (within_noise ? 4 : pass_.in_float);
    least = std::min(least, worst);
    if (stalls >= kMostStalls) {
      report.converged = !pass_.in_float && within_noise && bound.maxCoeff() < 1e-6;
      break;
    }
    if (report.iterations == outline_.max_iterations || passes_made_ > kMostPasses) break;

    // The linear solve tightens as the fit converges, but need not go far past the tolerance.
    const Vector forcing = estimate.cwiseSqrt().cwiseMin(0.05).cwiseMax(1e-5).cwiseMax(
        (0.3 * excess.cwiseInverse()).cwiseMin(0.1));
    if (report.iterations > 0) size = (excess.array() > 1).select(size, 0);
    const Index passes_before = passes_made_;
    const Vector decrement = conjugate_gradients(size, forcing.cwiseProduct(size));
    shortfall = (size.array() > 0).select(ratios(decrement, size).cwiseMax(1), shortfall);
    if (!decrement.allFinite() || !step_.intercept.allFinite()) {
      report.converged = false;
      break;
    }
    if (!search_line(local, decrement, passes_made_ - passes_before >= kSlowStep))
      stalls = kMostStalls;
  }
  if (std::isfinite(report.residual)) point_.store(fits);
  if (!report.converged) {
    report.message =
        join("the iterative solver did not converge at z = ", z, ": after ", report.iterations,
             " Newton steps and ", passes_made_, " passes its relative residual is ",
             report.residual, ", and the tolerance is ", std::sqrt(accuracy.tolerance),
             ". Raise z, put the columns on one scale, or use the direct method");
  }
  return {std::move(report), std::move(local.totals)};
}

template class Newton<float>;
template class Newton<double>;

}  // namespace rmtfast::iterative
