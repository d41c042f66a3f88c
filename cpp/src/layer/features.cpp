#include "rmtfast/features.hpp"

#include <atomic>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "data/source.hpp"
#include "layer/activate.hpp"
#include "linalg/blas.hpp"

namespace rmtfast {
namespace {

// Fewer panels come from a pass that reads between its own products, whose threads are still awake.
constexpr int kLeastFeatureTasks = 4;

class FeatureSource : public SourceOf<FeatureSource> {
 public:
  FeatureSource(Layer layer, Data inputs, InputScaling scaling)
      : SourceOf({inputs.rows(), layer.features(), inputs.single_precision(), true}),
        layer_(std::move(layer)),
        inputs_(std::move(inputs)),
        scaling_(std::move(scaling)) {}

  // Panels of rows are multiplied and then activated while they are still in cache. Where there
  // are enough for all threads, each is a task, so that no thread waits between the two steps.
  template <class T>
  void fill(Rows rows, Index col, View<T> out) const {
    if (out.size() == 0) return;
    Panel<T> weight_panel;
    const View<const T> W = weights(col, out.cols(), weight_panel);
    const Index height = std::clamp<Index>((Index{1} << 20) / out.cols(), 512, 2048);
    const Index panels = (out.rows() + height - 1) / height;
    const auto bias = layer_.bias().segment(col, out.cols());
    const double* shifts = bias.isZero(0) ? nullptr : bias.data();
    const auto fill_one = [&](Index panel) {
      const Index first = panel * out.rows() / panels, end = (panel + 1) * out.rows() / panels;
      const Rows part = {rows.first + first, rows.listed ? rows.listed + first : nullptr};
      fill_panel(part, W, shifts, out.middleRows(first, end - first));
    };
    if (panels >= std::max(kLeastFeatureTasks, thread_count()))
      return parallel_tasks(panels, fill_one);
    for (Index panel = 0; panel < panels; ++panel) fill_one(panel);
  }

 private:
  template <class T>
  void fill_panel(Rows rows, View<const T> W, const double* bias, View<T> out) const {
    Panel<T> input_panel, packed;
    const Index q = layer_.inputs(), depth = 4096;
    const bool strided = out.rowStride() != 1 && out.colStride() != 1;
    const View<T> block = strided ? packed.shape(out.rows(), out.cols(), true) : out;
    for (Index k = 0; k < q; k += depth) {
      const Index width = std::min(depth, q - k);
      linalg::gemm<T>(1, read_inputs(rows, block.rows(), k, width, input_panel),
                      W.middleCols(k, width).transpose(), k > 0, block);
      checkpoint();
    }
    if (!activate_block(block, bias)) refuse_inputs();
    if (strided) linalg::copy<T, T>(block, out);
  }

  template <class T>
  View<const T> weights(Index first, Index count, Panel<T>& panel) const {
    const MatrixRef W = MatrixRef(layer_.weights()).middleRows(first, count);
    if constexpr (std::is_same_v<T, double>) {
      return W;
    } else {
      const View<T> rounded = panel.shape(W.rows(), W.cols());
      linalg::copy(W, rounded);
      return rounded;
    }
  }

  template <class T>
  View<const T> inputs_in_memory() const {
    if constexpr (std::is_same_v<T, double>) {
      return inputs_.source().doubles();
    } else {
      return inputs_.source().floats();
    }
  }

  // A count × width block of the scaled inputs, from column `col` on.
  template <class T>
  View<const T> read_inputs(Rows rows, Index count, Index col, Index width, Panel<T>& panel) const {
    const bool scaled = scaling_.centre.size() > 0;
    const View<const T> whole = inputs_in_memory<T>();
    if (whole.data() && !scaled && !rows.listed) return whole.block(rows.first, col, count, width);
    const View<T> block = panel.shape(count, width, true);
    inputs_.source().read(rows, col, block);
    for (Index i = 0; scaled && i < count; ++i) {
      T* const row = &block(i, 0);
      const double *centre = &scaling_.centre[col], *scale = &scaling_.scale[col];
      for (Index j = 0; j < width; ++j) row[j] = static_cast<T>((row[j] - centre[j]) / scale[j]);
    }
    return block;
  }

  template <class T>
  bool activate_block(View<T> block, const double* bias) const {
    const bool by_rows = block.colStride() == 1 && (block.rowStride() != 1 || block.rows() == 1);
    const View<T> lines = by_rows ? block : block.transpose();
    std::atomic<bool> finite{true};
    parallel_for(lines.rows(), (Index{1} << 17) / lines.cols(), [&](Index begin, Index end) {
      Vector column_bias;
      for (Index i = begin; i < end; ++i) {
        if (bias && !by_rows) column_bias.setConstant(lines.cols(), bias[i]);
        const double* shifts = bias && !by_rows ? column_bias.data() : bias;
        if (!activate(layer_.activation(), &lines(i, 0), lines.cols(), shifts)) finite = false;
      }
    });
    return finite;
  }

  [[noreturn]] void refuse_inputs() const {
    require_finite_data("X", inputs_);
    throw std::invalid_argument("X times the layer's weights overflows: scale X down");
  }

  Layer layer_;
  Data inputs_;
  InputScaling scaling_;  // Both empty, or both full.
};

}  // namespace

Data features(Layer layer, Data inputs, InputScaling scaling) {
  const Index q = layer.inputs();
  require(inputs.cols() == q, "X must have one column for each of the layer's ", q,
          " inputs, but has ", inputs.cols());
  if (scaling.centre.size() || scaling.scale.size()) {
    if (scaling.centre.size() == 0) scaling.centre.setZero(q);
    if (scaling.scale.size() == 0) scaling.scale.setOnes(q);
    require(scaling.centre.size() == q && scaling.scale.size() == q,
            "centre and scale must have one value for each of the ", q, " columns of X, but have ",
            scaling.centre.size(), " and ", scaling.scale.size());
    require_finite("centre", scaling.centre);
    require_positive("scale", scaling.scale);
  }
  return Data(
      std::make_shared<FeatureSource>(std::move(layer), std::move(inputs), std::move(scaling)));
}

}  // namespace rmtfast
