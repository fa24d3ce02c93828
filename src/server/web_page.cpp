#include "server/web_page.h"

#include "server/http/call.h"

namespace caravan {

void answer_with_file(HttpCall& call, const StaticFile& file) {
  // Trusted types make the browser refuse innerHTML, so a model's words cannot become markup.
  call.add_header("Content-Security-Policy",
                  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                  "connect-src 'self'; base-uri 'none'; form-action 'none'; "
                  "frame-ancestors 'none'; require-trusted-types-for 'script'");
  call.add_header("X-Content-Type-Options", "nosniff");
  call.add_header("Referrer-Policy", "same-origin");
  call.add_header("Cache-Control", "no-cache");  // Or an upgrade could mix old and new modules.
  call.respond(200, file.content_type, file.content);
}

}  // namespace caravan
