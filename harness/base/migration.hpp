#pragma once

#include "harness/base/json.hpp"

/// Brings JSON that an earlier release stored to today's form, so that readers know only that one.
/// Each function leaves today's form as it is.
namespace fxr {

Json migrated_journal_header(Json header);
Json migrated_journal_entry(Json entry);
/// The `ending` of a bundle.json.
Json migrated_bundle_ending(Json ending);

}  // namespace fxr
