#include "sample/schema/string_formats.h"

#include <map>

namespace caravan::grammar {

std::optional<std::string> format_pattern(std::string_view format) {
  const std::string leap_year =
      R"(([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00))";
  const std::string date =
      R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|)" +
      leap_year + "-02-29)";
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = minute + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + minute + ")";
  const std::string hours = R"(T(\d{1,6}H(\d{1,6}M(\d{1,6}S)?)?|\d{1,6}M(\d{1,6}S)?|\d{1,6}S))";
  const std::string days = R"((\d{1,6}Y(\d{1,6}M(\d{1,6}D)?)?|\d{1,6}M(\d{1,6}D)?|\d{1,6}D))";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string label = "[A-Za-z0-9]{1,20}(-[A-Za-z0-9]{1,19})?";
  const std::string host = label + "(\\." + label + "){0,5}";
  const std::string email = R"([\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@)" + host + R"(\.[a-z]{2,6})";
  const std::string group = "[0-9a-f]{1,4}";
  const std::string in_uri = R"(([\w.~!$&'()*+,;=:@/-]|%[0-9A-Fa-f]{2}))";
  const std::string query = "(\\?" + in_uri + "*)?(#" + in_uri + "*)?";
  const std::string uri = R"([a-z][a-z0-9+.-]{0,15}:(//[\w.-]+(:\d{1,4})?(/)" + in_uri + "*)?|\\w" +
                          in_uri + "*)" + query;
  const std::string reference = uri + R"(|/?([\w.]+/?)*)" + query;
  const std::map<std::string_view, std::string> patterns{
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration", "P(" + days + "(" + hours + ")?|" + hours + R"(|\d{1,6}W))"},
      {"uuid", "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"},
      {"email", email},
      {"idn-email", email},
      {"hostname", host},
      {"idn-hostname", host},
      {"ipv4", octet + "(\\." + octet + "){3}"},
      {"ipv6", group + "(:" + group + "){7}|(" + group + "(:" + group + "){0,3})?::(" + group +
                   "(:" + group + "){0,2})?"},
      {"uri", uri},
      {"iri", uri},
      {"uri-reference", reference},
      {"iri-reference", reference},
      {"json-pointer", "(/([^~/]|~[01])*)*"},
      {"byte", "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?"},
      {"password", "[^]*"},
  };
  const auto found = patterns.find(format);
  if (found == patterns.end()) return std::nullopt;
  return found->second;
}

}  // namespace caravan::grammar
