#pragma once

#include "compat/line.h"

// The chat templates that distributed-llama and llama.cpp take by name.

namespace caravan::compat {

/// Whether it is such a name, and no file's.
bool is_template_name(const std::string& value, const Surroundings& surroundings);
/// Passes on a file or a template's text, and spells out a name.
void choose_template(Line& line, const Given& given);
/// Those engines take a template even where they only continue a text.
void drop_unused_template(Line& line);

}  // namespace caravan::compat
