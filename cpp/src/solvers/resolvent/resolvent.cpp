// The resolvent and its leave-one-out forms, equation (2).
// With G = (XXᵀ/n + zI)⁻¹ and h_i = x_iᵀQx_i/n:
//
//   Q_{-i}x_i = Qx_i/(1 − h_i)      Q = (I − XᵀGX/n)/z      QXᵀ = XᵀG      1 − h_i = zG_ii
#include "rmtfast/resolvent.hpp"

#include <algorithm>
#include <cmath>

#include "base/constants.hpp"
#include "base/report.hpp"
#include "base/stripes.hpp"
#include "data/centring.hpp"
#include "data/design.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/lapack.hpp"
#include "solvers/resolvent/state.hpp"

namespace rmtfast {
namespace {

using namespace linalg;
using namespace sample;
using State = Resolvent::State;

// Runs `attempt`, which returns its relative rounding error, on ever better factorisations.
template <class Attempt>
void answer(const State& s, const char* what, Report* report, Attempt attempt) {
  const double error = attempt(s);
  if (error <= tolerance_of(s.method)) return;
  if (s.can_improve()) return answer(s.improved(), what, report, attempt);
  if (!report) return;
  report->residual = error < 1 ? error : 1;
  report->warnings.push_back(rounding_warning(s.z, error, what, kDependentData));
}

// norms[i] += scale · b_iᵀVCVᵀb_i for the columns b_i of B.
void add_corrections(const State& s, MatrixRef B, double scale, double* norms) {
  if (s.V.cols() == 0) return;
  const Matrix projected = product(s.V.transpose(), B), weighted = product(s.C, projected);
  for (Index i = 0; i < B.cols(); ++i) norms[i] += scale * projected.col(i).dot(weighted.col(i));
}

// aᵀQa for the rows of A, on the primal side.
template <class T>
Vector primal_forms(const State& s, View<const T> M, const Data& A) {
  Vector forms(A.rows());
  const Stripes stripes(A.rows(), {0.5 * M.size(), 1.0 * A.cols()});
  std::vector<Panel<T>> panels(stripes.count());
  const auto add_panel = [&](Index stripe, Index first, Index count) {
    const View<T> block = Design{A}.read_rows(first, count, panels[stripe]);
    trmm<T>(Triangle::lower, M, block.transpose());
    squared_row_norms<T>(block, forms.data() + first);
    if constexpr (std::is_same_v<T, double>) {
      add_corrections(s, block.transpose(), -1, forms.data() + first);
    }
  };
  Progress progress("Scoring rows", A.rows());
  stripes.for_each_panel(add_panel, &progress);
  return forms;
}

// Turns XB/n into GXB/n, where X leaves out the large columns and G has them, and sets their rows
// of B to those of zQB. With u = MXB/n and t = R⁻ᵀB_L − √n·Vᵀu, in which nothing large cancels,
// these are Mᵀ(u + Vt/√n) and R⁻¹t.
void eliminate_large_columns(const State& s, View<double> B, Matrix& coefficients) {
  const double root = std::sqrt(s.n);
  trmm(Triangle::lower, s.factor->M, coefficients);
  Matrix t(s.large.size(), B.cols());
  for (Index k = 0; k < s.large.size(); ++k) t.row(k) = B.eigen().row(s.large[k]);
  trmm(Triangle::lower, s.large_factor, t);
  gemm(-root, s.V.transpose(), coefficients, 1, t);
  gemm(1 / root, s.V, t, 1, coefficients);
  trmm(Triangle::upper, s.factor->M.transpose(), coefficients);
  trmm(Triangle::upper, s.large_factor.transpose(), t);
  for (Index k = 0; k < s.large.size(); ++k) B.eigen().row(s.large[k]) = t.row(k);
}

// The norm of each column of B, without the entries of X's large columns.
Vector ordinary_norms(const State& s, const Matrix& B) {
  Vector norms(B.cols());
  for (Index j = 0; j < B.cols(); ++j) {
    Vector column = B.col(j);
    for (const Index i : s.large) column[i] = 0;
    norms[j] = column.stableNorm();
  }
  return norms;
}

// B = B − XᵀGXB/n, which is zQB. Returns GXB/n.
Matrix project(const State& s, View<double> B) {
  Matrix coefficients = multiply(Design{s.factor_rows}, B) / s.n;
  s.large.size() > 0 ? eliminate_large_columns(s, B, coefficients) : s.apply(coefficients);
  B.eigen() -= multiply_transposed(Design{s.factor_rows}, coefficients);
  return coefficients;
}

// G_ii = ‖m − VVᵀm‖² + ‖R⁻¹Vᵀm‖² for the columns m of M, or nothing without large columns. Where
// one row fills a large column, this loses half the digits that ‖m‖² − ‖Vᵀm‖² does.
Vector diagonal_with_large_columns(const State& s) {
  if (s.large.size() == 0) return {};
  const Matrix& M = s.factor->M;
  Vector diagonal(M.cols());
  for_each_panel(M.cols(), M.rows(), [&](Index first, Index count) {
    Matrix rest = M.middleCols(first, count), along = product(s.V.transpose(), rest);
    gemm(-1, s.V, along, 1, rest);
    trmm(Triangle::upper, s.large_factor.transpose(), along);
    for (Index i = 0; i < count; ++i)
      diagonal[first + i] = rest.col(i).squaredNorm() + along.col(i).squaredNorm();
  });
  return diagonal;
}

struct Leverages {
  Vector h, slack;  // slack = 1 − h
  double rounding;
};

Leverages leverages(const State& s) {
  const Matrix& M = s.factor->M;
  if (!s.dual) {
    Vector h;
    if (s.method == Method::single_gram && s.V.cols() == 0 && s.X.single_precision()) {
      h = primal_forms<float>(s, MatrixOf<float>(M.cast<float>()), s.X) / s.n;
    } else {
      h = primal_forms<double>(s, M, s.X) / s.n;
    }
    const Vector slack = (1 - h.array()).cwiseMax(1e-17);
    return {h, slack, h.size() ? s.rounding / slack.minCoeff() : 0};
  }
  const Index n = M.rows();
  Vector changes = Vector::Zero(n), h(s.places.size()), slack(h.size());
  add_corrections(s, M, s.z, changes.data());
  const Vector diagonal = diagonal_with_large_columns(s);
  double loss = 1;
  for (Index k = 0; k < h.size(); ++k) {
    const Index i = s.places[k];
    const double below = s.z * M.col(i).tail(n - i - 1).squaredNorm();
    slack[k] = std::max(1e-300, s.z * M(i, i) * M(i, i) + below - changes[i]);
    if (s.large.size() > 0) {
      slack[k] = std::max(1e-300, s.z * diagonal[i]);
      loss = std::max(loss, std::sqrt(changes[i] / slack[k]));
    }
    h[k] = slack[k] < 0.5 ? 1 - slack[k] : s.factor->excess[i] - below + changes[i];
  }
  return {h, slack, s.rounding + 8 * kEpsilon * std::sqrt(s.large_condition) * loss};
}

}  // namespace

Resolvent::Resolvent(State state) : state_(std::make_shared<State>(std::move(state))) {}

Resolvent::Resolvent(Data X, double z, double normaliser) {
  if (normaliser == 0) {
    require_samples("X", X);
    normaliser = X.rows();
  }
  require(X.cols() > 0, "X must have at least one column");
  require_positive("z", z);
  require_positive("normaliser", normaliser);
  state_ = std::make_shared<State>(State::factorise(X, z, normaliser, Method::single_gram));
}

double Resolvent::z() const { return state_->z; }
double Resolvent::normaliser() const { return state_->n; }
const Data& Resolvent::samples() const { return state_->X; }

Matrix Resolvent::matrix(Report* report) const {
  const Index p = samples().cols();
  require_memory((state_->dual ? 24.0 : 8.0) * p * p, join("the ", p, " x ", p, " resolvent"));
  Matrix Q;
  answer(*state_, "the matrix", report, [&](const State& s) {
    Q.setIdentity(p, p);
    if (s.dual) {
      project(s, Q);
      Q /= s.z;
    } else if (s.V.cols() > 0) {
      s.apply(Q);
    } else {
      Q = s.factor->M;
      lower_gram(Q);
    }
    mirror_lower(Q);
    return s.rounding;
  });
  return Q;
}

Matrix Resolvent::solve(MatrixRef B, Report* report) const {
  require(B.rows() == samples().cols(), "B must have one row for each of the ", samples().cols(),
          " columns of X, but has ", B.rows());
  require_finite("B", B);
  Matrix solution;
  answer(*state_, "the solution", report, [&](const State& s) {
    solution = B.eigen();
    if (!s.dual) {
      s.apply(solution);
      return s.rounding;
    }
    // A column close to the span of X's rows is mostly cancelled.
    const Vector before = ordinary_norms(s, solution);
    project(s, solution);
    const Vector after = ordinary_norms(s, solution);
    double loss = 1;
    for (Index j = 0; j < B.cols(); ++j) {
      if (before[j] > 0) loss = std::max(loss, before[j] / after[j]);
    }
    solution /= s.z;
    return std::max(s.rounding * loss, kEpsilon * s.large_condition);
  });
  return solution;
}

double Resolvent::trace(Report* report) const {
  double trace = 0;
  answer(*state_, "the trace", report, [&](const State& s) {
    Vector norms = s.factor->M.colwise().squaredNorm().transpose();
    add_corrections(s, s.factor->M, -1, norms.data());
    trace = norms.sum() + (s.dual ? (s.X.cols() - s.X.rows()) / s.z : 0);
    return s.rounding;
  });
  return trace;
}

double Resolvent::logdet(Report* report) const {
  double logdet = 0;
  answer(*state_, "the determinant", report, [&](const State& s) {
    logdet = 2 * s.factor->M.diagonal().array().log().sum() - s.log_capacitance -
             (s.dual ? (s.X.cols() - s.X.rows()) * std::log(s.z) : 0);
    return s.rounding;
  });
  return logdet;
}

Vector Resolvent::quadratic_forms(const Data& A, Report* report) const {
  const Index p = samples().cols();
  require(A.cols() == p, "A must have the ", p, " columns of X, but has ", A.cols());
  Vector forms(A.rows());
  answer(*state_, "the quadratic forms", report, [&](const State& s) {
    if (!s.dual) {
      forms = primal_forms<double>(s, s.factor->M, A);
      return s.rounding;
    }
    // aᵀQa is the least value of ‖a − Xᵀc‖²/z + n‖c‖², so errors in c count only by their square.
    const Index rows = std::clamp<Index>((Index{1} << 24) / p, 1, 512);
    double error = s.rounding;
    for (Index first = 0; first < A.rows(); first += rows) {
      Matrix block(p, std::min(rows, A.rows() - first));
      Design{A}.read<double>(first, 0, block.transpose());
      const Vector norms = ordinary_norms(s, block).cwiseAbs2();
      const Matrix c = project(s, block);
      for (Index j = 0; j < block.cols(); ++j) {
        const double form = block.col(j).squaredNorm() / s.z + s.n * c.col(j).squaredNorm();
        forms[first + j] = form;
        if (form > 0) error = std::max(error, s.rounding * s.rounding * norms[j] / (s.z * form));
      }
    }
    return error;
  });
  if (!forms.allFinite()) {
    require_finite_data("A", A);
    require(false, "A must be small enough for aᵀQa to fit in a float64: rescale it");
  }
  return forms;
}

Vector Resolvent::loo_forms(Report* report) const {
  Vector forms;
  answer(*state_, "the leave-one-out forms", report, [&](const State& s) {
    const Leverages found = leverages(s);
    forms = found.h.cwiseQuotient(found.slack).cwiseMax(0);
    return found.rounding;
  });
  return forms;
}

Matrix Resolvent::loo_vectors(Report* report) const {
  const Index n = samples().rows(), p = samples().cols();
  require_memory(8.0 * n * p, join("the ", n, " x ", p, " leave-one-out vectors"));
  Matrix vectors(p, n);
  answer(*state_, "the leave-one-out vectors", report, [&](const State& s) {
    const Matrix& M = s.factor->M;
    Progress progress("Holding out each row", s.dual ? p : n);
    if (s.dual) {
      const Leverages found = leverages(s);
      Panel<double> panel;
      for_each_panel(p, M.rows(), [&](Index first, Index count) {
        const View<double> block = Design{s.factor_rows}.read_cols(first, count, panel);
        s.apply(block);
        for (Index k = 0; k < n; ++k)
          for (Index j = 0; j < count; ++j)
            vectors(first + j, k) = block(s.places[k], j) / found.slack[k];
        progress.advance(count);
      });
      if (s.large.size() == 0) return found.rounding;
      // For the large columns, GX = √n·MᵀVR⁻ᵀ.
      Matrix solved = std::sqrt(s.n) * product(s.V, s.large_factor);
      trmm(Triangle::upper, M.transpose(), solved);
      for (Index j = 0; j < s.large.size(); ++j)
        vectors.row(s.large[j]) = solved.col(j).cwiseQuotient(found.slack);
      return found.rounding;
    }
    double least = 1;
    for_each_panel(n, p, [&](Index first, Index count) {
      const View<double> block = vectors.middleCols(first, count);
      Design{s.X}.read(first, 0, block.transpose());
      trmm_by_tasks<double>(Triangle::lower, M, block);
      Vector slack(count);
      squared_row_norms<double>(block.transpose(), slack.data());
      add_corrections(s, block, -1, slack.data());
      slack = (1 - slack.array() / s.n).cwiseMax(1e-17);
      least = std::min(least, slack.minCoeff());
      s.correct(block);
      trmm_by_tasks<double>(Triangle::upper, M.transpose(), block);
      slack = slack.cwiseInverse();
      shift_and_scale(block.transpose(), nullptr, slack.data());
      progress.advance(count);
    });
    return s.rounding / least;
  });
  return vectors;
}

Resolvent Resolvent::without(const IndexVector& rows) const {
  require_rows(rows, samples().rows());
  IndexVector sorted = rows;
  std::sort(sorted.data(), sorted.data() + sorted.size());
  for (Index i = 0; i < sorted.size(); ++i) {
    require(i == 0 || sorted[i] != sorted[i - 1], "rows must be distinct, but holds ", sorted[i],
            " twice");
  }
  return rows.size() ? Resolvent(state_->without(sorted)) : *this;
}

Resolvent Resolvent::with_rows(const Data& X_new) const {
  require(X_new.cols() == samples().cols(), "X_new must have the ", samples().cols(),
          " columns of X, but has ", X_new.cols());
  if (X_new.rows() == 0) return *this;
  require_finite_data("X_new", X_new);
  return Resolvent(state_->with_rows(Data::owning(X_new.to_matrix())));
}

}  // namespace rmtfast
