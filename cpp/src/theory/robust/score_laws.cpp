// The expectations of equation (14).
#include "theory/robust/score_laws.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "theory/robust/noise.hpp"

namespace rmtfast::theory {
namespace {

struct AtPoint {
  double value, first, second;
};

AtPoint evaluate(const Loss& loss, double y, double score) {
  AtPoint at{};
  loss.evaluate(1, &y, &score, &at.value, &at.first, &at.second);
  return at;
}

// ξ at many u for one y and κ, with ∂ξ/∂u and the loss there.
struct Mapped {
  Vector xi, slope, value, first, second;

  Mapped(const Loss& loss, double y, const Vector& u, double kappa, bool with_value)
      : xi(u.size()), slope(u.size()) {
    const Index count = u.size();
    const Vector targets = Vector::Constant(count, y), kappas = Vector::Constant(count, kappa);
    loss.proximal(count, targets.data(), u.data(), kappas.data(), xi.data(), slope.data());
    if (with_value) {
      value.resize(count);
      loss.evaluate(count, targets.data(), xi.data(), value.data(), nullptr, nullptr);
    } else {
      first.resize(count), second.resize(count);
      loss.evaluate(count, targets.data(), xi.data(), nullptr, first.data(), second.data());
    }
  }
};

Vector add(Index count, const double* a, const double* b) {
  return Eigen::Map<const Vector>(a, count) + Eigen::Map<const Vector>(b, count);
}

// P(gap < std·N)
double normal_tail(double gap, double std) { return gap == 0 ? 0.5 : normal_cdf(-gap / std); }

}  // namespace

ScoreLaws::ScoreLaws(const Loss& loss, const Targets& targets, Index classes, Index dimension)
    : loss_(loss), y_(Vector::Zero(classes)) {
  const std::string& name = loss.traits().name;
  require(!loss.is_for_counts(), "the theory has no model of counts: fit the ", name,
          " loss to a sample with robust_path");
  if (const auto* linear = std::get_if<LinearTargets>(&targets)) {
    require(!loss.is_margin(), "linear targets need a regression loss such as huber, but ", name,
            " is a margin loss");
    validate(*linear, dimension);
    adopt_noise(linear->noise);
    return;
  }
  y_ = std::get<Vector>(targets);
  require(y_.size() == classes, "targets must have one value for each of the ", classes,
          " classes, but has ", y_.size());
  require_finite("targets", y_);
  for (Index a = 0; a < classes; ++a) {
    require(!loss.is_margin() || std::abs(y_[a]) == 1, "targets must be -1 or +1 for the ", name,
            " loss, but targets[", a, "] is ", y_[a]);
  }
}

void ScoreLaws::adopt_noise(const Noise& noise) {
  const std::string& name = loss_.traits().name;
  const double s = noise.scale, centred = evaluate(loss_, 0, s).value;
  require(std::abs(evaluate(loss_, s, 2 * s).value - centred) <= 1e-9 * std::abs(centred),
          "linear targets need a loss that is a function of score - y, but the ", name,
          " loss is not");
  double growth = 0;
  if (std::isfinite(noise.df)) {
    // The loss grows as |ε|^power, and so g² as |ε|^(2·power − 2).
    const auto height = [&](double r) {
      return evaluate(loss_, 0, r * s).value + evaluate(loss_, 0, -r * s).value;
    };
    const double power = std::round(100 * std::log10(height(1e21) / height(1e20))) / 100;
    require(2 * power - 2 + kTailMargin <= noise.df, "df must be at least ",
            2 * power - 2 + kTailMargin, " for the ", name, " loss, but is ", noise.df,
            ": heavier tails need a loss of bounded slope, such as huber");
    infinite_loss_ = power >= noise.df;
    growth = std::max(2 * power - 2, infinite_loss_ ? 0 : power);
    if (growth + kTailMargin > noise.df + 1e-12) {
      warnings_.emplace_back(
          Warning::Code::approximation,
          join("with df = ", noise.df, " the mean ", name,
               " loss is barely finite; train_loss and test_loss may be too low"));
    }
  }
  noise_ = normal_components(noise, growth);
}

// The law of u − ε.
std::vector<WeightedNormal> ScoreLaws::laws(double mean, double std) const {
  std::vector<WeightedNormal> laws = noise_;
  for (WeightedNormal& law : laws) law = {law.weight, mean - law.mean, std::hypot(std, law.std)};
  return laws;
}

// The u = s + κℓ′(s) at which ξ reaches or leaves a kink s.
std::vector<Breakpoint> ScoreLaws::breakpoints(double y, double kappa) const {
  std::vector<Breakpoint> points;
  for (const double kink : loss_.kinks(y)) {
    if (loss_.traits().differentiable || kappa == 0) {
      points.push_back({kink, kappa * evaluate(loss_, y, kink).first});
      continue;
    }
    const double nudge = 1e-15 * (std::abs(kink) + std::abs(y)) + 1e-300;
    for (const double side : {kink - nudge, kink + nudge}) {
      const AtPoint at = evaluate(loss_, y, side);
      points.push_back({kink, kappa * (at.first + (kink - side) * at.second)});
    }
  }
  return points;
}

QuadratureRule ScoreLaws::slope_rule(double y, double mean, double std, double kappa) const {
  const std::vector<Breakpoint> points = breakpoints(y, kappa);
  const bool jumps = !loss_.traits().differentiable && kappa > 0;
  const auto slope = [&](Index count, const double* centre, const double* deviation, double* g,
                         double* slope) {
    const Mapped at(loss_, y, add(count, centre, deviation), kappa, false);
    for (Index i = 0; i < count; ++i) {
      // −ℓ′(ξ) loses digits where κℓ″ is large, and (ξ − u)/κ where it is small. In this blend of
      // the two an error in ξ cancels.
      const double kept = at.slope[i], moved = (at.xi[i] - centre[i]) - deviation[i];
      g[i] = kept == 1 ? -at.first[i] : (1 - kept) * moved / kappa - kept * at.first[i];
      slope[i] = kept > 0.5 ? -kept * at.second[i] : (kept - 1) / kappa;
      // Within round-off of a jump of ℓ′, ξ cannot tell which side it is on, but u can.
      for (std::size_t j = 0; jumps && j < points.size(); j += 2) {
        const double kink = points[j].position, past = (centre[i] - kink) + deviation[i];
        const double held = std::min(std::max(past, points[j].offset), points[j + 1].offset);
        const double round_off = 1e-15 * (std::abs(kink) + std::abs(centre[i]) + std::abs(past));
        if (past != held && std::abs(at.xi[i] - kink) > round_off) continue;
        g[i] = -held / kappa;
        slope[i] = past == held ? -1 / kappa : 0;
      }
    }
  };
  return adapt_rule(laws(mean, std), points, slope);
}

// With h = −∂g/∂u. Derivatives in the law move onto its density (Stein), and ∂g/∂κ = −gh, so
// nothing beyond ℓ″ is needed.
SlopeMoments ScoreLaws::slope_moments(Index a, double mean, double std, double kappa) const {
  const QuadratureRule rule = slope_rule(y_[a], mean, std, kappa);
  SlopeMoments sums;
  sums.resolved = rule.resolved;
  for (const QuadratureRule::Node& node : rule.nodes) {
    const double g = node.value, h = -node.weight * node.slope;
    const double inverse = 1 / node.std, tilted = h * node.t * inverse;
    sums.eta.value += node.weight * g;
    sums.eta.by_kappa -= h * g;
    sums.theta.value += h;
    sums.theta.by_mean += tilted;
    sums.theta.by_variance += 0.5 * h * (node.t * node.t - 1) * inverse * inverse;
    sums.theta.by_kappa += tilted * g;
    sums.rho.value += node.weight * g * g;
    sums.rho.by_kappa -= 2 * h * g * g;
  }
  sums.eta.by_mean = -sums.theta.value;
  sums.eta.by_variance = -0.5 * sums.theta.by_mean;
  sums.rho.by_mean = 2 * sums.eta.by_kappa;
  sums.rho.by_variance = -sums.theta.by_kappa;
  return sums;
}

double ScoreLaws::test_loss(Index a, double mean, double std) const {
  if (infinite_loss_) return kInfinity;
  const auto loss = [&](Index count, const double* centre, const double* deviation, double* value,
                        double* slope) {
    const Vector y = Vector::Constant(count, y_[a]), u = add(count, centre, deviation);
    loss_.evaluate(count, y.data(), u.data(), value, slope, nullptr);
  };
  const QuadratureRule rule = adapt_rule(laws(mean, std), breakpoints(y_[a], 0), loss);
  double sum = 0;
  for (const QuadratureRule::Node& node : rule.nodes) sum += node.weight * node.value;
  return std::isfinite(sum) ? sum : kInfinity;
}

// ξ = u + κg is as smooth as g, so the rule for g serves.
ScoreLaws::Training ScoreLaws::training(Index a, double mean, double std, double kappa) const {
  const std::vector<QuadratureRule::Node> nodes = slope_rule(y_[a], mean, std, kappa).nodes;
  Vector u(nodes.size()), weights(nodes.size());
  for (Index i = 0; i < u.size(); ++i) {
    u[i] = nodes[i].mean + nodes[i].std * nodes[i].t;
    weights[i] = nodes[i].weight;
  }
  const Mapped at(loss_, y_[a], u, kappa, true);
  const Vector centred = at.xi.array() - weights.dot(at.xi) / weights.sum();
  return {infinite_loss_ ? kInfinity : weights.dot(at.value),
          std::sqrt(weights.cwiseProduct(centred).dot(centred))};
}

double ScoreLaws::error_rate(Index a, double mean, double std, double kappa) const {
  const double y = y_[a];
  double error = 0;
  for (const double side : {-1.0, 1.0}) {
    double gap = loss_.is_margin() && side * y < 0 ? 2 : kInfinity;
    for (const double other : y_)
      if (side * (other - y) > 0) gap = std::min(gap, side * (other - y));
    if (gap == kInfinity) continue;
    // ξ passes a threshold s as u passes s + κℓ′(s).
    const double threshold = y + side * gap / 2;
    const double shift = kappa > 0 ? kappa * evaluate(loss_, y, threshold).first : 0;
    error += normal_tail(side * (threshold + shift - mean), std);
  }
  return error;
}

}  // namespace rmtfast::theory
