#include "functions/mixing.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <utility>

namespace joulemark::detail::inline functions_folder {
namespace {

using Eigen::Index;

/// Column 0 is for time without a claim.
using Columns = std::map<StackId, Index>;

Eigen::MatrixXd products_of(const Claims& claims, const std::vector<StackId>& groups,
                            const Columns& columns, const std::vector<Extent>& readings) {
  const Index size = std::ssize(columns) + 1;
  Eigen::MatrixXd products = Eigen::MatrixXd::Identity(size, size) * 1e-9;
  std::vector<std::map<Index, double>> all_times(readings.size());
  for (const std::vector<Claim>& of_thread : claims) {
    for (const Claim& claim : of_thread) {
      for (auto reading = std::ranges::upper_bound(readings, claim.start, {}, &Extent::end);
           claim.weight >= least_weight && reading != readings.end() && reading->begin < claim.end;
           ++reading)
        all_times[reading - readings.begin()][columns.at(groups[claim.stack])] +=
            seconds(std::min(claim.end, reading->end) - std::max(claim.start, reading->begin));
    }
  }
  for (std::size_t index = 0; index < readings.size(); ++index) {
    std::map<Index, double>& times = all_times[index];
    double unclaimed = seconds(readings[index].end - readings[index].begin);
    for (const auto& entry : times) unclaimed -= entry.second;
    times[0] = std::max(unclaimed, 0.0);
    for (const auto& [row, first] : times) {
      for (const auto& [column, second] : times) products(row, column) += first * second;
    }
  }
  return products;
}

}  // namespace

std::map<StackId, std::vector<double>> mixing_of(const Claims& claims,
                                                 const std::vector<StackId>& groups,
                                                 const std::vector<Extent>& readings) {
  Columns columns;
  for (const StackId group : groups) columns.try_emplace(group);
  Index count = 0;
  for (auto& entry : columns) entry.second = ++count;
  const Eigen::MatrixXd products = products_of(claims, groups, columns, readings);
  Eigen::MatrixXd blur = Eigen::MatrixXd::Zero(products.rows(), products.cols());
  for (const std::vector<Claim>& of_thread : claims) {
    Index before = 0;
    double length_before = HUGE_VAL;
    for (const Claim& claim : of_thread) {
      const double length = seconds(claim.end - claim.start);
      if (length < 1e-4) continue;  // It only fills a crack between two others.
      const Index after = claim.weight < least_weight ? 0 : columns.at(groups[claim.stack]);
      const double error =
          std::min({double{claim.blur}, length, std::exchange(length_before, length)});
      const double variance = before == after ? 0 : error * error;
      blur(before, before) += variance;
      blur(after, after) += variance;
      blur(before, after) -= variance;
      blur(after, before) -= variance;
      before = after;
    }
  }
  const Eigen::LLT<Eigen::MatrixXd> inverse(products);
  std::map<StackId, std::vector<double>> mixing;
  for (Index column = 0; column < blur.cols(); ++column) {
    const Eigen::VectorXd solved = inverse.solve(Eigen::VectorXd(blur.col(column)));
    for (const auto& [group, row] : columns)
      mixing[group].push_back(std::clamp(solved(row), -1.0, 1.0));
  }
  return mixing;
}

}  // namespace joulemark::detail::inline functions_folder
