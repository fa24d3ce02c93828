#include "text/chat_template.h"

#include "base/error.h"

namespace caravan {

MarkedText render_chat(const ChatRequest& /*request*/, const Tokenizer& /*tokenizer*/,
                       const ChatOptions& options) {
  fail("{} cannot be rendered: this build has no Jinja interpreter.", options.template_name);
}

}  // namespace caravan
