// The block products of a dense A, by tiles that BLAS multiplies on one thread each.
#include "data/block_operator.hpp"
#include "data/centring.hpp"
#include "data/in_memory.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast {
namespace {

template <class T>
class DenseBlockOperator : public BlockOperator<T> {
 public:
  explicit DenseBlockOperator(Design A) : A_(std::move(A)) {
    constexpr double kLargestCopy = 1 << 29;  // Bytes.
    const View<const T> X = in_memory<T>(A_.X);
    if (X.data() && (X.rowStride() == 1 || X.colStride() == 1) && is_near_origin()) {
      in_place_ = X;
    } else if (1.0 * sizeof(T) * A_.rows() * A_.cols() <= kLargestCopy) {
      const auto copy = std::make_shared<MatrixOf<T>>(A_.cols(), A_.rows());
      const View<T> rows = View<T>(*copy).transpose();
      for_each_panel(A_.rows(), A_.cols(), [&](Index first, Index count) {
        A_.read(first, 0, rows.middleRows(first, count));
      });
      in_place_ = rows;
      A_ = Design{Data(in_place_, copy)};
    }
  }

  // In place, AV = D(XV − 1·cᵀV).
  void multiply(const Block<T>& V, Block<T>& out) const override {
    sum_tiles(false, false, V, out);
    if (!in_place_.data()) return;
    if (A_.centre.size()) subtract(Vector::Ones(A_.rows()), weighted_row_sum(V, A_.centre), out);
    shift_and_scale(out.view(), nullptr, row_scales(), A_.scale);
  }

  // In place, AᵀU = XᵀDU − c·1ᵀDU.
  void multiply_transposed(const Block<T>& U, Block<T>& out) const override {
    if (!in_place_.data()) return sum_tiles(true, false, U, out);
    Block<T> scaled;
    if (row_scales() || A_.scale != 1) {
      scaled = U;
      shift_and_scale(scaled.view(), nullptr, row_scales(), A_.scale);
    }
    const Block<T>& DU = scaled.size() ? scaled : U;
    sum_tiles(true, false, DU, out);
    if (A_.centre.size()) subtract(A_.centre, weighted_row_sum(DU, Vector::Ones(A_.rows())), out);
  }

  void multiply_squares_transposed(const Block<T>& U, Block<T>& out) const override {
    sum_tiles(true, true, U, out);
  }

  Vector row_squares() const override {
    Vector squares = Vector::Zero(A_.rows());
    parallel_tasks((A_.rows() + kTileSide - 1) / kTileSide, [&](Index task) {
      const Index first = task * kTileSide, count = std::min(kTileSide, A_.rows() - first);
      Panel<T> panel;
      Vector part(count);
      for (Index col = 0; col < A_.cols(); col += kTileSide) {
        squared_row_norms<T>(read(first, col, count, std::min(kTileSide, A_.cols() - col), panel),
                             part.data());
        squares.segment(first, count) += part;
      }
    });
    return squares;
  }

 private:
  static constexpr Index kTileSide = 512;

  const double* row_scales() const { return A_.row_scale.size() ? A_.row_scale.data() : nullptr; }

  // Whether taking the centre off a product, and not off X, loses at most a digit. The spread is
  // that of rows from all over X, and a column that is constant among them has none.
  bool is_near_origin() const {
    constexpr Index kSampledRows = 256;
    constexpr double kFarthest = 10;
    const Index count = std::min(kSampledRows, A_.rows());
    if (A_.centre.size() == 0) return true;
    Vector squares = Vector::Zero(A_.cols()), row(A_.cols());
    for (Index k = 0; k < count; ++k) {
      A_.X.source().read({k * A_.rows() / count}, 0, View<double>(row).transpose());
      squares += (row - A_.centre).cwiseAbs2();
    }
    return (count * A_.centre.array().square() <= kFarthest * kFarthest * squares.array()).all();
  }

  View<T> read(Index row, Index col, Index rows, Index cols, Panel<T>& panel) const {
    const View<T> tile = panel.shape(rows, cols, A_.row_major());
    A_.read(row, col, tile);
    return tile;
  }

  static void square(View<T> tile) {
    const View<T> lines = tile.rowStride() == 1 ? tile : tile.transpose();
    simd::run([=] {
      for (Index j = 0; j < lines.cols(); ++j) {
        T* line = &lines(0, j);
        for (Index i = 0; i < lines.rows(); ++i) line[i] *= line[i];
      }
    });
  }

  // out −= uwᵀ
  static void subtract(const Vector& u, const VectorOf<T>& w, Block<T>& out) {
    const Index width = out.stride();
    parallel_for(out.rows(), (Index{1} << 17) / width, [&](Index begin, Index end) {
      simd::run([&, rows = out.data(), terms = w.data()] {
        for (Index i = begin; i < end; ++i) {
          const T factor = static_cast<T>(u[i]);
          for (Index c = 0; c < width; ++c) rows[i * width + c] -= factor * terms[c];
        }
      });
    });
  }

  // out = M·in, for M = A, or X if that is in place; or for its transpose, perhaps squared. A task
  // has some of M's rows. If they are few and long, it has a stripe of them, with a sum of its own.
  void sum_tiles(bool transposed, bool squared, const Block<T>& in, Block<T>& out) const {
    constexpr Index kShortestStripe = 8 * kTileSide;
    const Index height = transposed ? A_.cols() : A_.rows(), depth = in.rows();
    const Index stripe = std::max(kShortestStripe, 4 * height);
    const Index stripes = (depth + stripe - 1) / stripe;
    const Index bands = (height + kTileSide - 1) / kTileSide;
    out.reset(height, in.cols());
    std::vector<Block<T>> later(stripes - 1, out);
    parallel_tasks(bands * stripes, [&](Index task) {
      const Index band = task % bands, top = height * band / bands;
      const Index rows = height * (band + 1) / bands - top;
      const Index own = task / bands, end = std::min(depth, (own + 1) * stripe);
      const View<T> sum = (own ? later[own - 1] : out).view().middleRows(top, rows);
      Panel<T> panel;
      const auto tile = [&](Index row, Index col, Index count, Index width) -> View<const T> {
        if (in_place_.data() && !squared) return in_place_.block(row, col, count, width);
        const View<T> values = read(row, col, count, width, panel);
        if (squared) square(values);
        return values;
      };
      for (Index first = own * stripe; first < end; first += kTileSide) {
        const Index count = std::min(kTileSide, end - first);
        linalg::gemm<T>(
            1,
            transposed ? tile(first, top, count, rows).transpose() : tile(top, first, rows, count),
            in.view().middleRows(first, count), 1, sum);
        checkpoint();
      }
    });
    for (const Block<T>& part : later)
      std::transform(part.data(), part.data() + part.size(), out.data(), out.data(),
                     std::plus<T>());
  }

  Design A_;
  View<const T> in_place_;
};

}  // namespace

template <class T>
std::shared_ptr<const BlockOperator<T>> dense_block_operator(Design A) {
  require_samples("X", A.X);
  return std::make_shared<DenseBlockOperator<T>>(std::move(A));
}

template std::shared_ptr<const BlockOperator<float>> dense_block_operator(Design);
template std::shared_ptr<const BlockOperator<double>> dense_block_operator(Design);

}  // namespace rmtfast
