// A layer mixes its inputs, so no algebra takes one out: the head is fitted again without it.
#include <algorithm>
#include <numeric>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "explain/held_out_head.hpp"
#include "explain/refit.hpp"
#include "rmtfast/features.hpp"
#include "rmtfast/importance.hpp"
#include "rmtfast/ridge.hpp"

namespace rmtfast {
namespace explain {
namespace {

constexpr Index kMostRefittedRows = 4000;
constexpr Index kLeastNarrowUnits = 256, kMostNarrowUnits = 512, kNarrowUnitsPerInput = 4;

// A head behind a layer, and the loss of held-out scores for its rows.
struct Network {
  FittedHead head;
  Layer layer;
  Data inputs;
  std::function<double(const Matrix&)> mean_loss;

  double loss() const { return mean_loss(head.loo_scores); }

  Data features_without(Index first, Index count) const {
    Matrix W = layer.weights();
    W.middleCols(first, count).setZero();
    const Data X = features(Layer(std::move(W), layer.bias(), layer.activation()), inputs);
    return X.rows() <= 2 * kMostRefittedRows ? Data::owning(X.to_matrix()) : X;
  }

  Vector rises(const IndexVector& bounds, const std::vector<Index>& blocks,
               const char* stage) const {
    Vector losses(blocks.size());
    Progress progress(stage, losses.size());
    const auto refit = [&](Index k) {
      const Index g = blocks[k];
      losses[k] =
          mean_loss(refitted_scores(head, features_without(bounds[g], bounds[g + 1] - bounds[g])));
    };
    parallel_tasks(losses.size(), refit, &progress);
    return losses.array() - loss();
  }
};

// Ridge on the ascending `rows`, behind the layer's first `units`. It has no z yet.
Network part_of(const Network& whole, const IndexVector& rows, Index units) {
  const Layer layer(whole.layer.weights().topRows(units), whole.layer.bias().head(units),
                    whole.layer.activation());
  const Data inputs = whole.inputs.select_rows(rows);
  FittedHead head{features(layer, inputs), whole.head.Y(rows, Eigen::all), nullptr, 0, {}, {}, {}};
  if (whole.head.sample_weight.size()) head.sample_weight = whole.head.sample_weight(rows);
  if (whole.head.groups.size()) head.groups = whole.head.groups(rows);
  head.gap = std::min(whole.head.gap, rows.size() / 20);  // Half the longest fold that is drawn.
  const Vector weights = head.sample_weight.size() ? head.sample_weight : Vector::Ones(rows.size());
  const auto mse = [Y = head.Y, weights](const Matrix& scores) {
    return (scores - Y).rowwise().squaredNorm().dot(weights) / weights.sum();
  };
  return {std::move(head), layer, inputs, mse};
}

Network fitted_at(double z, Network network) {
  network.head.z = z;
  network.head.loo_scores = refitted_scores(network.head, network.features_without(0, 0));
  return network;
}

double best_z(const FittedHead& head) {
  return ridge_path(head.X, head.Y, Vector(), on_same_rows(head, RidgeOptions())).best_z;
}

}  // namespace
}  // namespace explain

Vector importances(const FittedHead& head, const Layer& layer, const Data& inputs,
                   const IndexVector& bounds, std::uint64_t seed) {
  using namespace explain;
  const Index n = head.X.rows(), p = layer.features(), count = count_blocks(bounds, inputs.cols());
  require(inputs.rows() == n && inputs.cols() == layer.inputs() && head.X.cols() == p,
          "X must hold the layer's features of the inputs");
  const HeldOutHead held_out(head);
  IndexVector rows = held_out.draw(kMostRefittedRows, seed).rows;
  std::sort(rows.begin(), rows.end());
  const Network whole{head, layer, inputs,
                      [&](const Matrix& scores) { return held_out.mean_loss(scores); }};
  // Fewer rows keep the penalty z·Σw. A convex head keeps all, as a sample could lack a class.
  const Network wide =
      head.loss || n <= kMostRefittedRows
          ? whole
          : fitted_at(head.z / held_out.shares(rows).sum(), part_of(whole, rows, p));
  std::vector<Index> blocks(count);
  std::iota(blocks.begin(), blocks.end(), 0);
  const Index affordable = affordable_refits(wide.head);
  if (count <= affordable) return wide.rises(bounds, blocks, kRefitting);

  // Ridge behind a narrow layer ranks all the blocks, at a tenth of the cost.
  const Index units =
      std::clamp(kNarrowUnitsPerInput * inputs.cols(), kLeastNarrowUnits, kMostNarrowUnits);
  Network narrow = part_of(whole, rows, std::min(units, p));
  narrow = fitted_at(best_z(narrow.head), narrow);
  Vector rises = narrow.rises(bounds, blocks, "Ranking the columns");
  // A large fall is as often that layer's luck, so it is checked too.
  const Vector sizes = rises.cwiseAbs();
  std::sort(blocks.begin(), blocks.end(), [&](Index a, Index b) { return sizes[a] > sizes[b]; });
  blocks.resize(affordable);
  const Vector found = wide.rises(bounds, blocks, kRefitting);

  // The rest are scaled as these were, and as the two losses are where these tell little.
  const double estimated = rises(blocks).cwiseMax(0).sum() + kLargeRise * narrow.loss();
  if (estimated > 0) rises *= (found.cwiseMax(0).sum() + kLargeRise * wide.loss()) / estimated;
  rises(blocks) = found;
  return rises;
}

}  // namespace rmtfast
