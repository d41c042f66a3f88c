// A ridge path's curve over z: its default grid and its minimum. Where the values at each z come
// from (the samples, their moments alone, or many workers) is the caller's business.
#pragma once

#include "solvers/ridge/solver.hpp"

namespace rmtfast::sample {

// A value whose rounding estimate exceeds this cannot be the minimum.
constexpr double kSpoiled = 1e-2;

// What a pass over some of the rows gives, an entry or a row for each z.
struct CurveSums {
  TrainingSums training;
  Matrix held_out;  // Σ ω_i e_ic², a column for each output. None if there were no samples.
  Vector rounding;  // Estimates beyond the tolerance, and otherwise 0.

  // Takes in other rows of the same problem.
  void merge(const CurveSums& other);
};

// The visitor that adds to `held_out`: for a `classifier`, by its rules.
Visitor add_squares(const TrainingSet& rows, const Reduction& reduction, Matrix& held_out,
                    const fit::HeldOut* classifier = nullptr);

// The leave-one-out sums of `rows`. `also` sees every panel, from several threads at once.
CurveSums leave_one_out_sums(const TrainingSet& rows, const RidgeSystem& system, const Vector& z,
                             const fit::HeldOut* classifier = nullptr, const Visitor& also = {});

// What a default grid's system is wanted for. Floats often serve near the least leave-one-out
// error, but not for a forecast or for folds, which go on to smaller z or to fewer rows.
enum class Scales { all, near_minimum };

// A system that resolves every scale at which a default grid should look for the minimum.
SharedSystem survey(const RidgeSolver& solver, Scales scales = Scales::all);

// The largest z at which GCV is about as low as anywhere. It needs no pass over the rows, so it can
// scout every scale of X for a minimum.
double scouted_z(const RidgeSystem& system);

// How many of a default grid's first points it can do without: all up to the last doubtful one, if
// none of them is better than the rest by anything that matters.
Index dispensable(const RidgeSystem& system, const Vector& criterion, const Vector& rounding);

// The curve at z, or on a default grid if z is empty.
RidgeCurve trace_curve(const RidgeSystem& system, const Vector& z,
                       const std::function<CurveSums(const Vector&)>& evaluate, bool refine = true);

// The same from passes over a problem's rows, on better systems until they are accurate.
using HeldOutPass = std::function<CurveSums(const RidgeSystem&, const Vector& z)>;
RidgeCurve held_out_curve(const Ridge::State& state, const Vector& z, const HeldOutPass& pass,
                          Scales scales = Scales::all, bool refine = true);

// The curve of the problem's own targets, by rows or by its folds.
RidgeCurve held_out_curve(const Ridge::State& state, const Vector& z, Scales scales,
                          bool refine = true);

}  // namespace rmtfast::sample
