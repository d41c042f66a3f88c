#include "fit/wild_row.hpp"

#include "base/checks.hpp"

namespace rmtfast::fit {

void warn_of_wild_row(const HeldOut& held_out, const Vector& at_best, const Vector& at_rival,
                      double rival_z, Report& report) {
  constexpr double kLeastShare = 0.9;
  constexpr Index kLeastRows = 30;  // Among fewer, an ordinary row can hold that share.
  if (held_out.count() < kLeastRows) return;
  Vector shares = held_out.shares;
  Index row;
  const double own = shares.cwiseProduct(at_rival).maxCoeff(&row);
  shares[row] = 0;
  const double rival = shares.dot(at_rival), best = shares.dot(at_best);
  if (!(own > kLeastShare * (own + rival) && rival < kDecisiveShare * best)) return;
  report.warnings.emplace_back(
      Warning::Code::wild_rows,
      join("row ", held_out.rows.kept[row], " alone decides z: the other rows' held-out loss is ",
           best / shares.sum(), " at the best z, and ", rival / shares.sum(), " at z = ", rival_z,
           ". Look in it for a wild value, such as a code for a missing one"));
}

}  // namespace rmtfast::fit
