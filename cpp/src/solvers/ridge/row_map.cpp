#include "solvers/ridge/row_map.hpp"

#include "data/sparse.hpp"
#include "linalg/by_tasks.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// From the coordinates, on either side.
class CoordinateMap : public RowMap {
 public:
  CoordinateMap(const Data& X, const Reduction& r, const Nodes& nodes)
      : X_(X), r_(r), nodes_(nodes) {}

  void apply(Index first, RowBuffers& buffers, View<double> forms,
             View<double> fits) const override {
    const auto by = [&](auto& pair) {
      nodes_.factors.forms(rotate_and_fit(r_, X_, {first}, nodes_.solutions, pair, fits), forms);
    };
    r_.method == Method::single_gram ? by(buffers.floats) : by(buffers.doubles);
  }

 private:
  const Data& X_;
  const Reduction& r_;
  const Nodes& nodes_;
};

// u_i is a sum of a few rows of W. The design has the weights, by which it judges where centring
// would cancel, so each row is divided by its root afterwards.
class SparseMap : public RowMap {
 public:
  SparseMap(SparseDesign design, const Vector& roots, const Reduction& r, const Nodes& nodes)
      : design_(std::move(design)),
        factors_(nodes.factors),
        inverse_roots_(roots.cwiseInverse()),
        basis_rows_(r.order(), r.order()) {
    parallel_for(r.order(), kTransposedColumns, [&](Index begin, Index end) {
      copy<double, double>(MatrixRef(r.basis).middleRows(begin, end - begin).transpose(),
                           View<double>(basis_rows_).middleCols(begin, end - begin));
    });
    coefficients_ = product_by_tasks<double>(nodes.solutions.transpose(), basis_rows_);
  }

  void apply(Index first, RowBuffers& buffers, View<double> forms,
             View<double> fits) const override {
    const double* scales = inverse_roots_.size() ? inverse_roots_.data() + first : nullptr;
    const auto map = [&](const Matrix& B, Panel<double>& panel) {
      const View<double> rows = panel.shape(forms.rows(), B.rows(), true);
      design_.map_rows(B, first, rows.transpose());
      shift_and_scale(rows, nullptr, scales);
      return rows;
    };
    factors_.forms<double>(map(basis_rows_, buffers.doubles.rotated), forms);
    copy<double, double>(map(coefficients_, buffers.doubles.read), fits);
  }

 private:
  static constexpr Index kTransposedColumns = 256;

  SparseDesign design_;
  const ShiftedFactors& factors_;
  Vector inverse_roots_;
  Matrix basis_rows_, coefficients_;  // Wᵀ and βᵀ
};

// Null where sparse products do not pay.
std::unique_ptr<RowMap> sparse_map(const TrainingSet& rows, const RidgeSystem& system,
                                   const Nodes& nodes) {
  constexpr Index kRowsPerOutput = 100;  // Wx costs as much as rotating a row for each node.
  const Reduction& r = *system.reduction;
  if (rows.rows() < kRowsPerOutput * system.rhs.outputs() || (rows.weights.array() == 0).any())
    return nullptr;
  const Vector roots = rows.weights.cwiseSqrt();
  std::optional<SparseDesign> design =
      r.intercept ? SparseDesign::of({rows.X, r.x_mean.value, roots}, r.x_mean.remainder)
                  : SparseDesign::of({rows.X, {}, roots});
  if (!design) return nullptr;
  return std::make_unique<SparseMap>(std::move(*design), roots, r, nodes);
}

}  // namespace

std::unique_ptr<RowMap> row_map(const TrainingSet& rows, const RidgeSystem& system,
                                const Nodes& nodes, Accurate accurate) {
  const Reduction& r = *system.reduction;
  std::unique_ptr<RowMap> map;
  // These two take their fits from X·(Wx), with no need of u_i.
  if (r.rotates_rows() && r.method == Method::double_gram) {
    map = sparse_map(rows, system, nodes);
    if (!map && accurate == Accurate::in_sums) map = float_rotation(rows, system, nodes);
  }
  if (!map) map = std::make_unique<CoordinateMap>(rows.X, r, nodes);
  return map;
}

template <class T>
View<const T> rotate_and_fit(const Reduction& r, const Data& X, Rows rows, const Matrix& solutions,
                             RowBuffers::Pair<T>& buffers, View<double> fits) {
  const View<const T> U = r.coordinates(X, rows, fits.rows(), buffers.read, buffers.rotated);
  if constexpr (std::is_same_v<T, double>) {
    gemm_by_tasks<T>(1, U, solutions, 0, fits);
  } else {
    const View<T> single = buffers.read.shape(fits.rows(), fits.cols());
    gemm_by_tasks<T>(1, U, MatrixOf<T>(solutions.cast<T>()), 0, single);
    copy<T, double>(single, fits);
  }
  return U;
}
template View<const float> rotate_and_fit(const Reduction&, const Data&, Rows, const Matrix&,
                                          RowBuffers::Pair<float>&, View<double>);
template View<const double> rotate_and_fit(const Reduction&, const Data&, Rows, const Matrix&,
                                           RowBuffers::Pair<double>&, View<double>);

}  // namespace rmtfast::sample
