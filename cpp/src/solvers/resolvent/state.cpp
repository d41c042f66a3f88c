#include "solvers/resolvent/state.hpp"

#include <cmath>
#include <optional>

#include "base/blas_threads.hpp"
#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/random.hpp"
#include "data/design.hpp"
#include "data/float_check.hpp"
#include "data/row_set.hpp"
#include "data/squares.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/inverse_factor.hpp"
#include "solvers/resolvent/large_columns.hpp"

namespace rmtfast {
namespace {

using namespace linalg;
using namespace sample;
using State = Resolvent::State;

// About ‖L‖, by a few power steps, for a lower triangular L.
double norm_of_lower(MatrixRef L) {
  if (L.size() == 0) return 1;
  Vector x = Random(0).normal(L.rows(), 1);
  double norm = 0;
  for (int step = 0; step < 5; ++step) {
    x /= x.stableNorm();
    step % 2 ? trmm(Triangle::upper, L.transpose(), x) : trmm(Triangle::lower, L, x);
    norm = x.stableNorm();
  }
  return 1.5 * norm;
}

// Turns the Cholesky factor L of S into M. `bound` on S's condition number stands in for an
// estimate where it is small enough.
void finish(ResolventFactor& f, Method method, double bound) {
  const bool bounded = epsilon_of(method) * bound < 1e-4 * tolerance_of(method);
  const double norm = bounded ? 0 : norm_of_lower(f.M);
  if (f.M.size()) invert_lower(f.M);
  f.condition = bounded ? bound : std::min(bound, std::pow(norm * norm_of_lower(f.M), 2));
  f.rounding =
      epsilon_of(method) * (method == Method::orthogonal ? std::sqrt(f.condition) : f.condition);
}

// L from the QR factorisation of [A/√n; √z I], where A is X, or Xᵀ in the dual.
Matrix factor_by_qr(const State& s) {
  const Index order = s.dual ? s.X.rows() : s.X.cols(), extent = s.dual ? s.X.cols() : s.X.rows();
  const Design A{s.X, {}, {}, 1 / std::sqrt(s.n)};
  Matrix R = Matrix::Identity(order, order) * std::sqrt(s.z);
  Panel<double> panel;
  Progress progress("Refining the fit", extent);
  for_each_panel(extent, order, [&](Index first, Index count) {
    const View<double> block = panel.shape(count, order);
    s.dual ? A.read(0, first, block.transpose()) : A.read(first, 0, block);
    append_rows_to_qr(R, block);
    progress.advance(count);
  });
  R.transposeInPlace();
  for (Index j = 0; j < order; ++j)
    if (R(j, j) < 0) R.col(j) *= -1;
  return R;
}

// Null if this method cannot give a factor.
std::shared_ptr<ResolventFactor> factor_by(const State& s, Method method, Vector& diagonal) {
  auto f = std::make_shared<ResolventFactor>();
  std::optional<SingleThreadedBlas> one_thread;
  if (method == Method::orthogonal) {
    f->M = factor_by_qr(s);
  } else {
    const bool single = method == Method::single_gram;
    // That check divides by the number of rows, not by n.
    if (single && sample_rules_out_floats({s.X, {}, {}}, s.z * s.n / s.X.rows())) return nullptr;
    f->M = (s.dual ? (single ? row_gram<float> : row_gram<double>)
                   : (single ? column_gram<float> : column_gram<double>))(Design{s.X});
    for (Index j = 0; j < f->M.cols(); ++j) f->M.col(j).tail(f->M.rows() - j) /= s.n;
    diagonal = f->M.diagonal();
    if (single && !(suits_floats(diagonal.mean()) && suits_floats(s.z))) return nullptr;
    require_finite_squares("X", s.X, diagonal.sum());
    f->M.diagonal().array() += s.z;
    if (f->M.rows() <= kNotWorthWaking) one_thread.emplace();
    if (!cholesky(f->M)) return nullptr;
  }
  if (s.dual) f->excess = pivot_excess(f->M, diagonal, s.z);
  finish(*f, method, 1 + diagonal.sum() / s.z);
  return f;
}

State afresh(const State& s) {
  return State::factorise(s.X, s.z, s.n, std::min(s.method, Method::double_gram));
}

// An update that fails leaves no digit to trust, so the caller factorises afresh.
void give_up(State& s) { s.rounding = 1; }

bool accurate(const State& s) { return s.rounding <= tolerance_of(s.method); }

// Beyond this many columns, applying V costs more than it saves.
Index most_changes(Index order) { return std::clamp<Index>(order / 8, 8, 256); }

// Sets C from V. Rounding in the factor grows by the condition number of the change.
void set_capacitance(State& s) {
  const Index b = s.V.cols();
  s.rounding = s.factor->rounding;
  if (b == 0) return;
  Matrix vectors = Matrix::Zero(b, b);
  syrk(1, s.V.transpose(), 0, vectors);
  const double size = vectors.diagonal().maxCoeff();
  vectors.diagonal() += s.signs;
  if (!vectors.allFinite()) return give_up(s);
  const Vector values = symmetric_eigen(vectors, true);
  const double least = values.cwiseAbs().minCoeff(),
               most = std::max(size, values.cwiseAbs().maxCoeff());
  s.rounding *= s.dual ? most / least : std::max(1.0, most) / std::min(1.0, least);
  const Matrix scaled = vectors * values.cwiseInverse().asDiagonal();
  s.C = product(scaled, vectors.transpose());
  s.log_capacitance = values.cwiseAbs().array().log().sum();
}

// Takes V and more rows into the factor: with I + V·signs·Vᵀ = FFᵀ, the new M is F⁻¹M.
void fold(State& s, const Data& rows, double sign) {
  const Matrix& M = s.factor->M;
  const Index p = M.rows();
  require_memory(32.0 * p * p, join("an update of a ", p, " x ", p, " factor"));
  ResolventFactor change{Matrix::Identity(p, p), {}};
  const Matrix signed_columns = s.V * s.signs.asDiagonal();
  gemm(1, signed_columns, s.V.transpose(), 1, change.M);
  Panel<double> panel;
  for_each_panel(rows.rows(), p, [&](Index first, Index count) {
    const View<double> block = Design{rows}.read_rows(first, count, panel).transpose();
    trmm(Triangle::lower, M, block);
    syrk(sign / s.n, block, 1, change.M);
  });
  if (!cholesky(change.M)) return give_up(s);
  const double growth = norm_of_lower(change.M) / 1.5;
  invert_lower(change.M);
  const double shrinkage = norm_of_lower(change.M) / 1.5;
  auto folded = std::make_shared<ResolventFactor>(*s.factor);
  for_each_panel(p, p, [&](Index first, Index count) {
    trmm(Triangle::lower, change.M.bottomRightCorner(p - first, p - first),
         folded->M.block(first, first, p - first, count));
  });
  const double loss = std::pow(std::max(1.0, growth) * std::max(1.0, shrinkage), 2);
  folded->condition *= loss;
  s.rounding = folded->rounding = (folded->rounding + kEpsilon) * loss;
  s.factor = std::move(folded);
  s.V.resize(p, 0), s.signs.resize(0), s.log_capacitance = 0;
}

void add_columns(State& s, Index count, double sign) {
  s.V.conservativeResize(s.factor->M.rows(), s.V.cols() + count);
  s.signs.conservativeResize(s.V.cols());
  s.signs.tail(count).setConstant(sign);
}

void change_primal(State& s, const Data& rows, double sign) {
  if (s.V.cols() + rows.rows() > most_changes(s.X.cols())) return fold(s, rows, sign);
  add_columns(s, rows.rows(), sign);
  const View<double> columns = s.V.rightCols(rows.rows());
  Design{rows, {}, {}, 1 / std::sqrt(s.n)}.read(0, 0, columns.transpose());
  trmm(Triangle::lower, s.factor->M, columns);
  set_capacitance(s);
}

// For the new rows N and B = M·XNᵀ/n, the Schur complement NNᵀ/n + zI − BᵀB = FFᵀ gives
// the new M = [M 0; −F⁻¹BᵀM F⁻¹].
void border(State& s, const Data& rows) {
  const ResolventFactor& old = *s.factor;
  const Index n = old.M.rows(), b = rows.rows();
  require_memory(16.0 * (n + b) * (n + b), join("a factor of order ", n + b));
  const Matrix N = rows.to_matrix();
  Matrix B = multiply(Design{s.factor_rows}, N.transpose()) / s.n, F = Matrix::Zero(b, b);
  trmm(Triangle::lower, old.M, B);
  syrk(1 / s.n, N, 0, F);
  const double added = F.trace();
  syrk(-1, B.transpose(), 1, F);
  const Vector diagonal = F.diagonal();
  F.diagonal().array() += s.z;
  if (!cholesky(F)) return give_up(s);

  auto f = std::make_shared<ResolventFactor>();
  f->excess.resize(n + b);
  f->excess.head(n) = old.excess;
  f->excess.tail(b) = pivot_excess(F, diagonal, s.z);
  invert_lower(F);
  trmm(Triangle::upper, old.M.transpose(), B);
  f->M.setZero(n + b, n + b);
  f->M.topLeftCorner(n, n) = old.M;
  gemm(-1, F, B.transpose(), 0, f->M.bottomLeftCorner(b, n));
  f->M.bottomRightCorner(b, b) = F;
  // ‖S‖ is at most the old condition number over ‖M‖², plus what was added.
  const double norm = norm_of_lower(f->M), growth = std::max(1.0, norm / norm_of_lower(old.M));
  f->condition = old.condition * growth * growth + added * norm * norm;
  f->rounding = epsilon_of(s.method) * f->condition;

  // A removed row's column of M gains the new rows' entries.
  const IndexVector removed = complement(s.places, n);
  s.V.resize(n + b, removed.size());
  for (Index j = 0; j < removed.size(); ++j) s.V.col(j) = f->M.col(removed[j]);
  s.places.conservativeResize(s.places.size() + b);
  for (Index i = 0; i < b; ++i) s.places[s.places.size() - b + i] = n + i;
  s.factor = std::move(f);
  s.factor_rows = stack_rows(s.factor_rows, rows);
  set_capacitance(s);
}

State by_first_accurate_method(const Data& X, double z, double n, Method first) {
  State s{X, z, n};
  s.dual = X.cols() > X.rows();
  if (s.dual) s.places = complement({}, X.rows());
  s.method = first == Method::single_gram && gains_from_floats(X) ? first : Method::double_gram;
  Vector diagonal;
  for (;; s.method = static_cast<Method>(static_cast<int>(s.method) + 1)) {
    s.factor = factor_by(s, s.method, diagonal);
    if (!s.factor) continue;
    s.rounding = s.factor->rounding;
    if (s.method == Method::orthogonal || (s.method >= first && accurate(s))) break;
  }
  s.V.resize(s.factor->M.rows(), 0);
  return s;
}

// R comes from the QR factorisation of [I; W], which is as accurate in any units of the columns.
State with_columns_apart(const Data& X, const IndexVector& large, double z, double n,
                         Method first) {
  State s = by_first_accurate_method(without_columns(X, large), z, n, first);
  s.X = X;
  s.large = large;
  const Index count = large.size();
  Matrix W(X.rows(), count);
  const Design A{X, {}, {}, 1 / std::sqrt(n)};
  for (Index j = 0; j < count; ++j) A.read(0, large[j], View<double>(W).middleCols(j, 1));
  trmm(Triangle::lower, s.factor->M, W);
  s.V = W;
  s.C.setIdentity(count, count);
  Matrix R = s.C;
  append_rows_to_qr(R, W);
  trsm(Triangle::lower, R.transpose(), s.V.transpose());
  s.log_capacitance = 2 * R.diagonal().cwiseAbs().array().log().sum();
  s.large_factor = R.transpose();
  invert_lower(s.large_factor);
  for (Index j = 0; j < count; ++j)
    s.large_condition += std::pow(R.col(j).stableNorm() * s.large_factor.col(j).stableNorm(), 2);
  s.rounding += kEpsilon * std::sqrt(s.large_condition);
  return s;
}

}  // namespace

State State::factorise(const Data& X, double z, double n, Method first) {
  const IndexVector large = X.cols() > X.rows() ? large_columns(X, z, n) : IndexVector();
  return large.size() > 0 ? with_columns_apart(X, large, z, n, first)
                          : by_first_accurate_method(X, z, n, first);
}

// The lock is not held during the work, which may call back into this resolvent.
const State& State::improved() const {
  std::unique_lock<std::mutex> guard(better.lock);
  if (better.state) return *better.state;
  guard.unlock();
  const bool by_gram = updated() || method == Method::single_gram;
  const auto found = std::make_shared<const State>(
      factorise(X, z, n, by_gram ? Method::double_gram : Method::orthogonal));
  guard.lock();
  if (!better.state) better.state = found;
  return *better.state;
}

State State::without(const IndexVector& rows) const {
  const IndexVector kept = complement(rows, X.rows());
  State s = *this;
  s.X = keep_rows(X, kept);
  if (method == Method::orthogonal || large.size() > 0 || rows.size() > kept.size() ||
      (dual && V.cols() + rows.size() > most_changes(factor_rows.rows()))) {
    return afresh(s);
  }
  if (dual) {
    add_columns(s, rows.size(), 0);
    for (Index j = 0; j < rows.size(); ++j) s.V.col(V.cols() + j) = factor->M.col(places[rows[j]]);
    s.places.resize(kept.size());
    for (Index i = 0; i < kept.size(); ++i) s.places[i] = places[kept[i]];
    set_capacitance(s);
  } else {
    s.factor_rows = s.X;
    change_primal(s, X.select_rows(rows), -1);
  }
  return accurate(s) ? s : afresh(s);
}

State State::with_rows(const Data& X_new) const {
  State s = *this;
  s.X = stack_rows(X, X_new);
  if (method == Method::orthogonal || large.size() > 0 ||
      (dual && (factor_rows.rows() + X_new.rows() >= X.cols() || X_new.rows() > X.rows()))) {
    return afresh(s);
  }
  if (dual) {
    border(s, X_new);
  } else {
    s.factor_rows = s.X;
    change_primal(s, X_new, 1);
  }
  return accurate(s) ? s : afresh(s);
}

void State::correct(View<double> B) const {
  if (V.cols() > 0) gemm(-1, V, product(C, product(V.transpose(), B)), 1, B);
}

void State::apply(View<double> B) const {
  for_each_panel(B.cols(), B.rows(), [&](Index first, Index count) {
    const View<double> panel = B.middleCols(first, count);
    trmm(Triangle::lower, factor->M, panel);
    correct(panel);
    trmm(Triangle::upper, factor->M.transpose(), panel);
  });
}

}  // namespace rmtfast
