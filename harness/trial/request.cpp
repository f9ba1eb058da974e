#include "harness/trial/request.hpp"

#include "harness/formats/runnable_json.hpp"
#include "harness/graph/promises.hpp"

namespace fxr {

Json request_for(std::string_view job, Json fields, const Environment& env,
                 const std::vector<std::string>& stop_at) {
  fields.update({{"job", job}, {"env", env}, {"stop_at", stop_at}});
  return fields;
}

Json encode(const TrialRequest& request) {
  const Promises promises = promises_of(request.runnable.graph);
  return request_for("trial",
                     {{"program", encode(request.runnable)},
                      {"cuda", request.runnable.graph.uses_device("cuda")},
                      {"replays", request.runnable.replays()},
                      {"static_inputs", promises.static_inputs},
                      {"visible_outputs", promises.visible_outputs},
                      {"lower_to", request.lower_to},
                      {"loop_limit", request.loop_limit}},
                     request.env, request.stop_at);
}

Json encode(const RecordRequest& request) {
  return request_for("record",
                     {{"program", encode(request.runnable)}, {"keep_values", request.keep_values}},
                     request.env);
}

NLOHMANN_JSON_SERIALIZE_ENUM(SourceRequest::Purpose,
                             {{SourceRequest::Purpose::Trial, "trial"},
                              {SourceRequest::Purpose::Survey, "survey"},
                              {SourceRequest::Purpose::Lift, "lift"},
                              {SourceRequest::Purpose::Values, "values"},
                              {SourceRequest::Purpose::Test, "test"},
                              {SourceRequest::Purpose::Fingerprint, "fingerprint"},
                              {SourceRequest::Purpose::Measure, "measure"},
                              {SourceRequest::Purpose::Words, "words"}})

Json encode(const SourceRequest& request) {
  Json config = Json::object();
  for (const auto& [key, value] : request.config) config[key] = encode(value);
  Json sought;
  if (const auto& one = request.sought)
    sought = {{"symptom", one->symptom}, {"reason", one->reason}, {"count", one->count}};
  Json stop;
  if (request.stop)
    stop = {{"call", request.stop->call},
            {"in_call", request.stop->in_call},
            {"fails_in", request.stop->fails_in}};
  return request_for("source",
                     {{"purpose", request.purpose},
                      {"script", request.script},
                      {"backend", request.backend},
                      {"allows_breaks", request.allows_breaks},
                      {"config", config},
                      {"seed", request.seed},
                      {"poison", request.poison},
                      {"on_cpu", request.on_cpu},
                      {"patched", request.patched},
                      {"guard_memory", request.guard_memory},
                      {"tolerance", request.tolerance},
                      {"sought", sought},
                      {"surveys", request.surveys},
                      {"minimal", request.minimal},
                      {"is_test", request.is_test},
                      {"call_seconds", request.call_seconds ? Json(*request.call_seconds) : Json()},
                      {"other_numbers", request.other_numbers},
                      {"no_draws", request.no_draws},
                      {"also_backward", request.also_backward},
                      {"call_tolerance", request.call_tolerance},
                      {"stop", stop},
                      {"real_run", request.real_run}},
                     request.env);
}

Json encode(const NanRequest& request) {
  return request_for("nan", {{"program", encode(request.runnable)}});
}

Json encode(const BuildRequest& request) { return request_for("build", {{"cuda", request.cuda}}); }

}  // namespace fxr
