#include "harness/formats/loaded.hpp"

#include "harness/base/text.hpp"
#include "harness/graph/allow.hpp"

namespace fxr {
namespace {

Permission given(Permission to_a_stranger, const ReadOptions& options) {
  return options.allow_code && to_a_stranger == Permission::Refused ? Permission::Allowed
                                                                    : to_a_stranger;
}

}  // namespace

void admit_config(Context& context, const std::string& key, const Arg& value,
                  const std::string& place, const ReadOptions& options, Loaded& loaded) {
  const auto permission =
      is_config_key(key) ? given(config_permission(key, value), options) : Permission::Refused;
  if (permission == Permission::Allowed) context.config[key] = value;
  if (permission == Permission::Refused) {
    loaded.warn(place + ": ignored " + shorten(key, 100) + ": its value could name code or a path");
  }
}

void admit_backend(Context& context, std::string_view Backend::*field, const std::string& name,
                   const std::string& place, Loaded& loaded) {
  const Backend* backend = find_backend(field, name);
  const bool known = backend != nullptr && !backend->torch_name.empty();
  context.backend = known ? backend : &default_backend();
  if (!known && !name.empty())
    loaded.warn(place + ": the backend " + python_string(shorten(name, 60)) + " is not known; " +
                std::string(default_backend().name) + " is used");
}

void admit_env(Context& context, const std::string& name, const std::string& value,
               const std::string& place, const ReadOptions& options, Loaded& loaded) {
  const auto permission = given(env_permission(name, value), options);
  if (permission == Permission::Allowed) context.env[name] = value;
  if (permission == Permission::Refused) {
    loaded.warn(place + ": ignored the environment variable " + shorten(name, 100) +
                ": it is not on the allow-list");
  }
}

}  // namespace fxr
