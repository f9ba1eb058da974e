#include "harness/trial/request.hpp"

#include "harness/formats/runnable_json.hpp"

namespace fxr {

Json request_for(std::string_view job, Json fields, const Environment& env,
                 const std::vector<std::string>& stop_at) {
  fields.update({{"job", job}, {"env", env}, {"stop_at", stop_at}});
  return fields;
}

Json encode(const TrialRequest& request) {
  return request_for("trial",
                     {{"program", encode(request.runnable)},
                      {"cuda", request.runnable.graph.uses_device("cuda")},
                      {"lower_to", request.lower_to}},
                     request.env, request.stop_at);
}

Json encode(const RecordRequest& request) {
  return request_for("record",
                     {{"program", encode(request.runnable)}, {"keep_values", request.keep_values}},
                     request.env);
}

Json encode(const BuildRequest& request) { return request_for("build", {{"cuda", request.cuda}}); }

}  // namespace fxr
