#include "base/host.hpp"
#include "base/report.hpp"
#include "data/accuracy.hpp"
#include "solvers/lanczos/ridge_state.hpp"

namespace rmtfast::lanczos {
namespace {

constexpr Index kMostFolds = 20;
constexpr Index kMostSteps = 3000, kLeastStepLimit = 200;

// Of float64 data, and of float32 data, for which the direct solver promises the same.
constexpr double kCoefficientTolerance = 1e-6, kFloatCoefficientTolerance = 1e-3;

// Scores get more probes, by rounds, until the mean relative variance of the slacks is this small.
constexpr double kSlackNoise = 5e-3;
constexpr Index kProbesInARound = 64, kMostProbes = 256;

// Solutions that are held at a time.
constexpr Index kShiftsAtOnce = 4;

// Costs, in the operations of a large matrix product.
struct Costs {
  Costs(const sample::TrainingSet& set, const fit::HeldOut& rules) {
    constexpr double kSparseEntry = 8, kVectorEntry = 100, kTridiagonalEntry = 5;
    const double n = set.rows(), m = set.order(), d = set.Y.cols();
    const double entries = product_entries(set.X);
    const double rotation =
        set.X.is_sparse() && !set.is_wide() ? 2 * kSparseEntry * entries * m : 2 * n * m * m;
    direct = entries * m + kTridiagonalEntry * m * m * m + rotation;
    const double folds =
        rules.folds.are_single_rows() ? 0 : std::min(kMostFolds, rules.folds.count());
    const double vectors = d * (1 + folds) + 32;
    step = vectors * (4 * entries * (set.X.is_sparse() ? kSparseEntry : 1) + kVectorEntry * n);
  }
  double direct, step;
};

template <class Answer, class Solve>
Answer remembered(Last<Answer>& last, const Vector& z, Solve solve) {
  if (const Last<Answer> held = held_for(last, z)) return held->second;
  Answer answer = solve();
  if (z.size() == 1) hold(last, z[0], answer);
  return answer;
}

template <class T>
void solve_fit(const System& system, const Vector& z, bool each, Index most_steps, RidgeFit& fit) {
  const double tolerance =
      std::is_same_v<T, float> ? kFloatCoefficientTolerance : kCoefficientTolerance;
  // Floats give way to doubles, and those go on with a warning.
  const Goal goal{tolerance, true, std::is_same_v<T, float> ? tolerance : kMostRounding,
                  most_steps};
  double rounding = 0;
  const Index d = system.outputs();
  Progress progress("Fitting", d);
  Block<T> work;
  for (Index first = 0, width; first < d; first += width) {
    width = block_width<T>(system, first, d);
    Lanes lanes;
    for (Index c = first; c < first + width; ++c) lanes.push_back({Lane::Kind::target, c});
    Lanczos<T> run = system.run(right_hand_sides<T>(system, lanes), {}, basis_room(), work);
    if (each || z.size() == 1) {
      const Vector own = each ? Vector(z.segment(first, width)) : Vector::Constant(width, z[0]);
      system.write_fit(run.solve_each(own, goal), own, first, first, fit);
    } else {
      for (Index k = 0; k < z.size(); k += kShiftsAtOnce) {
        Index place = k;
        for (const Block<T>& r :
             run.solve(z.segment(k, std::min(kShiftsAtOnce, z.size() - k)), goal)) {
          system.write_fit(r, Vector::Constant(width, z[place]), first, place * d + first, fit);
          ++place;
        }
      }
    }
    fit.report.iterations = std::max(fit.report.iterations, run.steps());
    rounding = std::max(rounding, run.rounding(z.minCoeff()));
    progress.advance(width);
  }
  if (rounding <= tolerance) return;
  const double worst = rounding * z.minCoeff();
  const double largest = (worst > tolerance * z.array()).select(z, 0).maxCoeff();
  fit.report.residual = rounding;
  fit.report.warnings.push_back(
      rounding_warning(largest * system.unit(), rounding, "the coefficients", kDependentData));
}

RidgeFit fitted(const Solver::State& state, const Vector& given, bool each) {
  const System& system = state.system();
  const Vector z = given / system.unit();
  const Index columns = system.outputs() * (each ? 1 : z.size());
  RidgeFit fit{Matrix(state.set.X.cols(), columns), Vector(columns), {}};
  for (bool floats = sample::gains_from_floats(state.set.X) && system.suits_floats();;
       floats = false) {
    try {
      (floats ? solve_fit<float> : solve_fit<double>)(system, z, each, state.most_steps, fit);
      return fit;
    } catch (const OutOfReach& failure) {
      if (floats && failure.by_rounding) continue;
      fit.coef.fill(std::nan("")), fit.intercept.fill(std::nan(""));
      fit.report = state.refusal(failure);
      return fit;
    }
  }
}

// Runs visit(k, estimate) for the listed places k of z.
template <class Visit>
void sweep_places(const Solver::State& state, Lanes lanes, const Vector& z,
                  const std::vector<Index>& places, Visit visit) {
  Sweep sweep(state.system(), std::move(lanes), state.plan().is_exact());
  for (Index first = 0, count = places.size(); first < count; first += kShiftsAtOnce) {
    Vector part(std::min(kShiftsAtOnce, count - first));
    for (Index k = 0; k < part.size(); ++k) part[k] = z[places[first + k]];
    Index k = first;
    for (Estimate& estimate : sweep.at(part, state.most_steps)) visit(places[k++], estimate);
  }
}

LeaveOneOut scored(const Solver::State& state, const Vector& given) {
  const System& system = state.system();
  const Vector z = given / system.unit();
  const Index d = system.outputs();
  LeaveOneOut result{Matrix::Constant(system.rows(), d * z.size(), std::nan("")), {}, {}};
  std::vector<Estimate> estimates(z.size(), Estimate(system));
  std::vector<Index> noisy;
  for (Index k = 0; k < z.size(); ++k) noisy.push_back(k);
  constexpr Index kMostRounds = kMostProbes / kProbesInARound + 1;
  Progress progress("Holding out each row", kMostRounds);
  try {
    if (const Last<Estimate> held = held_for(state.at_best_z, given)) {
      estimates[0] = held->second;
    } else {
      sweep_places(state, state.plan().lanes(), z, noisy,
                   [&](Index k, Estimate& first) { estimates[k] = std::move(first); });
    }
    const auto is_settled = [&](Index k) {
      return state.plan().refits() || estimates[k].probes >= kMostProbes ||
             !(state.rules.shares.dot(Slacks(system, estimates[k], z[k]).noise) > kSlackNoise);
    };
    while (noisy.erase(std::remove_if(noisy.begin(), noisy.end(), is_settled), noisy.end()),
           !noisy.empty()) {
      progress.advance();
      sweep_places(state, Plan::probes(estimates[noisy[0]].probes, kProbesInARound), z, noisy,
                   [&](Index k, const Estimate& more) { estimates[k].add_probes(more); });
    }
  } catch (const OutOfReach& failure) {
    result.report = state.refusal(failure);
    return result;
  }
  for (Index k = 0; k < z.size(); ++k) {
    const Estimate& e = estimates[k];
    const Vector divisors = held_out_divisors(e, Slacks(system, e, z[k]), state.rules.shares);
    auto scores = result.scores.middleCols(k * d, d);
    scores = (e.refitted.size() ? e.refitted : e.residuals).transpose();
    scores = state.set.Y.array() - scores.array().colwise() / divisors.array();
  }
  result.report.warnings = state.rules.warnings;
  progress.advance(kMostRounds);
  return result;
}

}  // namespace

const System& Solver::State::system() const {
  return lazy_system.get([&] { return std::make_shared<System>(set); });
}

const Plan& Solver::State::plan() const {
  return lazy_plan.get([&] { return std::make_shared<Plan>(system(), rules); });
}

Report Solver::State::refusal(const OutOfReach& failure) const {
  constexpr double kUnevenScales = 100;
  Index widest = 0;
  const double most = system().variances().maxCoeff(&widest);
  const double ratio = std::sqrt(most / system().median_variance());
  Report report;
  report.converged = false;
  report.iterations = failure.steps;
  report.message = join(
      "the iterative solver cannot reach z = ", failure.z * system().unit(),
      failure.by_rounding ? " in float64" : join(" in ", failure.steps, " steps"),
      ", as the condition number there is about 1e", std::lround(std::log10(failure.condition)),
      ratio > kUnevenScales
          ? join(", and column ", widest, " of X has about 1e", std::lround(std::log10(ratio)),
                 " times the spread of a typical one. Put the columns on one scale, give the "
                 "largest a penalty factor of 0")
          : ". Raise z",
      ", or pass method='direct'");
  return report;
}

// The direct solver is exact, so it runs wherever it takes only seconds, or less than a usual run.
// A run that has cost half as much as it would is handed over to it.
std::shared_ptr<const Solver> Solver::chosen(SolverMethod method, const sample::TrainingSet& set,
                                             const fit::HeldOut& rules) {
  constexpr double kAffordable = 1e12, kUsualSteps = 400, kBytesPerEntry = 24;
  const bool kernel = set.kernel_columns.size();
  require(method != SolverMethod::iterative || !kernel,
          "method='iterative' needs the features, but X is a precomputed kernel");
  if (method == SolverMethod::direct || kernel) return nullptr;
  if (method == SolverMethod::automatic && is_endless(set.X)) return nullptr;
  const double m = set.order();
  const bool may_be_direct =
      method == SolverMethod::automatic && kBytesPerEntry * m * m <= memory_limit();
  if (!may_be_direct) return std::make_shared<Solver>(set, rules, kMostSteps, false);
  if (8 * m * m * std::max(set.rows(), set.X.cols()) <= kAffordable) return nullptr;
  const Costs costs(set, rules);
  if (costs.direct <= std::max(kAffordable, kUsualSteps * costs.step)) return nullptr;
  const double steps =
      std::clamp<double>(costs.direct / costs.step / 2, kLeastStepLimit, kMostSteps);
  return std::make_shared<Solver>(set, rules, steps, true);
}

Solver::Solver(const sample::TrainingSet& set, const fit::HeldOut& rules, Index most_steps,
               bool may_hand_over)
    : state_(new State{set,
                       rules.folds.are_single_rows() ? rules : rules.in_fewer_folds(kMostFolds),
                       most_steps}),
      may_hand_over_(may_hand_over) {}

Solver::~Solver() = default;

const fit::HeldOut& Solver::rules() const { return state_->rules; }

RidgeFit Solver::fit(const Vector& z, bool each) const {
  return remembered(state_->last_fit, z, [&] { return fitted(*state_, z, each); });
}

LeaveOneOut Solver::leave_one_out(const Vector& z) const {
  return remembered(state_->last_scores, z, [&] { return scored(*state_, z); });
}

bool Solver::hands_over(const Report& report) const {
  if (report.converged || !may_hand_over_) return false;
  return handed_over_ = true;
}

}  // namespace rmtfast::lanczos
