// The columns Z of factor 0 are projected out, by √ω(Z − z̄) = QR. The others, each over the root of
// its factor, make a plain ridge problem.
#include "solvers/ridge/penalty_factors.hpp"

#include "base/checks.hpp"
#include "data/row_set.hpp"
#include "data/source.hpp"
#include "fit/penalty.hpp"
#include "linalg/lapack.hpp"
#include "solvers/ridge/dual.hpp"
#include "solvers/ridge/primal.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

Matrix rows_of(const Matrix& M, const IndexVector& rows) {
  Matrix picked(rows.size(), M.cols());
  for (Index c = 0; c < M.cols(); ++c)
    for (Index i = 0; i < rows.size(); ++i) picked(i, c) = M(rows[i], c);
  return picked;
}

struct Projection {
  IndexVector free, penalised;  // Columns of X, ascending.
  Vector scales;                // 1/√f, for the penalised ones.
  Mean mean;                    // x̄
  Vector roots;                 // √ω
  Matrix Q, R;
  Matrix overlaps;  // AᵀQ, for the penalised columns.

  explicit Projection(const TrainingSet& set) : mean(Mean::zero(set.X.cols())) {
    const fit::Penalty penalty(set.penalty_factors, set.X.cols());
    free = penalty.free_columns();
    penalised = complement(free, set.X.cols());
    fit::Penalty::Basis basis = penalty.free_basis(set);
    Q = std::move(basis.Q), R = std::move(basis.R);
    scales = rows_of(set.penalty_factors, penalised).cwiseSqrt().cwiseInverse();
    roots = set.shares().cwiseSqrt();
    if (set.intercept) {
      mean.value = multiply_transposed(Design{set.X}, set.shares());
      mean += multiply_transposed(Design{set.X, mean.value}, set.shares());
    }
    overlaps.resize(penalised.size(), 0);
    if (free.size())
      overlaps = rows_of(multiply_transposed(Design{set.X, mean.value, roots}, Q), penalised);
  }
};

// The penalised columns, centred, less their part along Q, and scaled.
class ProjectedColumns : public SourceOf<ProjectedColumns> {
 public:
  ProjectedColumns(const Data& X, std::shared_ptr<const Projection> projection)
      : SourceOf({X.rows(), projection->penalised.size(), X.single_precision(), false}),
        X_(X),
        projection_(std::move(projection)) {}

  template <class T>
  void fill(Rows rows, Index col, View<T> out) const {
    if (out.size() == 0) return;
    const Projection& P = *projection_;
    const Index count = out.rows(), width = out.cols(), first = P.penalised[col];
    Matrix read(count, P.penalised[col + width - 1] + 1 - first), along(count, P.Q.cols());
    X_.source().read(rows, first, View<double>(read));
    for (Index j = 0; j < width; ++j) {
      const Index source = P.penalised[col + j];
      read.col(j) = read.col(source - first).array() - P.mean.value[source];
    }
    for (Index j = 0; j < along.cols(); ++j)
      for (Index i = 0; i < count; ++i) along(i, j) = P.Q(rows[i], j) / P.roots[rows[i]];
    const View<double> block = View<double>(read).middleCols(0, width);
    if (along.size()) gemm(-1, along, P.overlaps.middleRows(col, width).transpose(), 1, block);
    shift_and_scale(block.transpose(), nullptr, P.scales.data() + col);
    copy<double, T>(block, out);
  }

 private:
  Data X_;
  std::shared_ptr<const Projection> projection_;
};

// The plain problem, and QᵀB.
std::pair<TrainingSet, Matrix> projected(const TrainingSet& set,
                                         const std::shared_ptr<const Projection>& P) {
  TrainingSet plain{
      standardised(set.X, P->mean.value, set.penalty_factors.cwiseSqrt().cwiseMax(1e-300)), set.Y,
      set.weights, set.intercept};
  if (P->free.size() == 0) return {std::move(plain), Matrix(0, set.Y.cols())};
  plain.X = Data(std::make_shared<ProjectedColumns>(set.X, P));
  Matrix explained = product(P->Q.transpose(), centred_targets(set).rotated);
  plain.Y -= P->roots.cwiseInverse().asDiagonal() * product(P->Q, explained);
  return {std::move(plain), std::move(explained)};
}

// The plain problem's reduction, in terms of all of X's columns. It has no basis of its own.
class Factored : public Reduction {
 public:
  static RidgeSystem around(RidgeSystem plain, const Data& columns, Matrix explained,
                            std::shared_ptr<const Projection> P) {
    plain.rhs.explained = std::move(explained);
    return {std::make_shared<Factored>(plain.reduction, columns, std::move(P)),
            std::move(plain.rhs)};
  }

  Factored(std::shared_ptr<const Reduction> plain, Data columns,
           std::shared_ptr<const Projection> P)
      : Reduction(*plain),
        plain_(std::move(plain)),
        columns_(std::move(columns)),
        P_(std::move(P)) {
    basis.resize(0, 0);
    single_basis.resize(0, 0);
    x_mean = P_->mean;
    unpenalised = P_->Q;
  }

  RightHandSide right_hand_side(const TrainingSet& set) const override {
    const auto [plain, explained] = projected(set, P_);
    RightHandSide rhs = plain_->right_hand_side(plain);
    rhs.explained = explained;
    return rhs;
  }

  // γ = R⁻¹(QᵀB − QᵀAβ)
  Solved solve(const TrainingSet* set, const RightHandSide& rhs,
               const Shifts& shifts) const override {
    const TrainingSet plain = without_targets(*set);
    Solved solved = plain_->solve(&plain, rhs, {shifts.z, shifts.span});
    const Matrix beta = P_->scales.asDiagonal() * solved.values;
    solved.values.resize(set->X.cols(), beta.cols());
    for (Index j = 0; j < beta.rows(); ++j) solved.values.row(P_->penalised[j]) = beta.row(j);
    if (P_->free.size() == 0) return solved;
    Matrix gamma = rhs.explained.replicate(1, beta.cols() / rhs.outputs());
    gemm(-1, P_->overlaps.transpose(), beta, 1, gamma);
    trsm(Triangle::upper, P_->R, gamma);
    for (Index j = 0; j < gamma.rows(); ++j) solved.values.row(P_->free[j]) = gamma.row(j);
    return solved;
  }

  Solved smoother(const TrainingSet& set, MatrixRef points, double z) const override {
    const Matrix all = points.eigen();
    Matrix along = rows_of(all, P_->free), rest = rows_of(all, P_->penalised);
    Matrix direct = Matrix::Zero(count, all.cols());
    if (along.size()) {
      trsm(Triangle::lower, P_->R.transpose(), along);
      gemm(-1, P_->overlaps, along, 1, rest);
      direct = P_->roots.asDiagonal() * product(P_->Q, along);
    }
    rest = P_->scales.asDiagonal() * rest;
    Solved solved = plain_->smoother(without_targets(set), rest, z);
    solved.values += direct;
    return solved;
  }

  RidgeSystem by_svd(const TrainingSet& set, const RightHandSide& rhs) const override {
    return around(plain_->by_svd(projected(set, P_).first, rhs), columns_, rhs.explained, P_);
  }
  // Other rows have another projection.
  std::optional<RidgeSystem> without(const TrainingSet&, const IndexVector&,
                                     const TrainingSet&) const override {
    return std::nullopt;
  }
  double downdate_cost() const override {
    return plain_->downdate_cost() + 1.0 * count * order() * order();
  }

  View<const float> coordinates(const Data&, Rows rows, Index size, Panel<float>& read,
                                Panel<float>& rotated) const override {
    return plain_->coordinates(columns_, rows, size, read, rotated);
  }
  View<const double> coordinates(const Data&, Rows rows, Index size, Panel<double>& read,
                                 Panel<double>& rotated) const override {
    return plain_->coordinates(columns_, rows, size, read, rotated);
  }
  std::optional<Matrix> embed(const TrainingSet&, MatrixRef) const override { return std::nullopt; }
  // Those of the plain problem.
  Matrix coefficients(const TrainingSet* set, MatrixRef x) const override {
    const TrainingSet plain = without_targets(*set);
    return plain_->coefficients(&plain, x);
  }
  HatForm hat_form() const override { return plain_->hat_form(); }
  RowScales row_scales(const Vector& shares) const override { return plain_->row_scales(shares); }
  double training_mse(const RightHandSide& rhs, double z,
                      const Eigen::Ref<const Matrix>& x) const override {
    return plain_->training_mse(rhs, z, x);
  }
  double loss(double z) const override { return plain_->loss(z); }
  double resolution() const override { return plain_->resolution(); }
  double least_useful_z() const override { return plain_->least_useful_z(); }
  double least_scale() const override { return plain_->least_scale(); }
  bool hides_scales() const override { return plain_->hides_scales(); }

 private:
  TrainingSet without_targets(const TrainingSet& set) const {
    return {columns_, {}, set.weights, intercept};
  }

  std::shared_ptr<const Reduction> plain_;
  Data columns_;
  std::shared_ptr<const Projection> P_;
};

}  // namespace

RidgeSystem reduce_with_factors(const TrainingSet& set, Method method) {
  const auto P = std::make_shared<const Projection>(set);
  const auto [plain, explained] = projected(set, P);
  try {
    return Factored::around(set.is_wide() ? reduce_rows(plain, method, feature_gram(), P->Q)
                                          : reduce_columns(plain, method),
                            plain.X, explained, P);
  } catch (const std::invalid_argument&) {
    require_finite_data("X", set.X);  // Names the entry of X, not of its projection.
    throw;
  }
}

}  // namespace rmtfast::sample
