#include "record/job.h"

#include "base/text.h"

namespace joulemark::detail {

std::string launcher_job_id() {
  // Schedulers come first, because their ids survive a requeue.
  for (const char* variable : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PMIX_NAMESPACE",
                               "OMPI_MCA_ess_base_jobid", "TORCHELASTIC_RUN_ID"}) {
    std::string id = environment(variable).value_or("");
    if (!id.empty() && id != "none") return id;  // torchrun's default id is "none".
  }
  return "";
}

std::optional<int> launcher_rank() {
  // The innermost launcher comes first.
  for (const char* variable :
       {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto rank = number_after(environment(variable).value_or(""), "")) return rank;
  }
  return std::nullopt;
}

}  // namespace joulemark::detail
