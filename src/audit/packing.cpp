#include <fmt/format.h>

#include "audit/lab.h"

namespace grille::audit {
namespace {

/// Whether it found a fault. The pads count as part of the first or the last document.
bool probe_padded(Lab& lab, const Call& call, const Input& packed, bool left) {
  const int64_t pads = packed.documents[left ? 0 : 2] / 2;
  const Input padded = with_pads(lab, packed, call, left ? 0 : packed.length - pads, pads);
  Input alone = packed;
  alone.length -= pads;
  alone.documents[left ? 0 : 2] -= pads;
  const int64_t start = left ? pads : 0;
  alone.tokens.assign(packed.tokens.begin() + start, packed.tokens.begin() + start + alone.length);
  const char* side = left ? "left" : "right";
  auto fault = lab.test({"packing", fmt::format("with {} pads against none", side), padded, alone,
                         matches_from({0, start}, {}, alone.length, false)});
  if (!fault) return false;
  fault->token = {0, left ? pads - 1 : alone.length};
  lab.find(
      *fault, call.name,
      fmt::format("Called with {}, adding {} pads on the {} moves position {}", call.description, pads, side,
                  fault->difference.match.first.position),
      "Pads and documents each work alone. One of the two masks replaces the other instead of joining it.",
      promises_pads(call, left));
  return true;
}

/// Whether it found a fault.
bool probe_documents(Lab& lab, const Call& call, int64_t length) {
  Input packed = lab.input(length);
  packed.call = call.name;
  packed.documents = {length * 3 / 8, length / 4, length - length * 3 / 8 - length / 4};
  const std::string called = "Called with " + call.description;

  if (length == lab.lengths()[0] || !lab.can_resize()) {
    const Place middle{0, packed.documents[0]};
    const Input others = lab.changed(lab.changed(packed, 0, middle.position), length - packed.documents[2],
                                     packed.documents[2]);
    if (const auto fault = lab.test({"packing", "other documents changed", packed, others,
                                     matches_from(middle, middle, packed.documents[1], false)})) {
      lab.find(
          *fault, call.name,
          fmt::format("{}, changing token {} moves position {}, in another document,", called,
                      fault->token.position, fault->difference.match.first.position),
          "Under this call nothing keeps the documents apart, or some part of the model ignores their ends.",
          call.is_promised);
      return true;
    }
  }
  if (!lab.can_resize()) return false;
  int64_t start = 0;
  for (const int64_t size : packed.documents) {
    Input alone = packed;
    alone.length = size;
    alone.documents = {size};
    alone.tokens.assign(packed.tokens.begin() + start, packed.tokens.begin() + start + size);
    if (auto fault = lab.test({"packing", "against each document alone", packed, alone,
                               matches_from({0, start}, {}, size, false)})) {
      fault->token = {0, start > 0 ? start - 1 : size};
      lab.find(*fault, call.name,
               fmt::format("{}, position {} differs from the same document alone", called,
                           fault->difference.match.first.position),
               "Positions do not restart with each document, or something depends on the packed length.",
               call.is_promised);
      return true;
    }
    start += size;
  }
  if (length > lab.lengths()[0]) return false;
  for (const bool left : {false, true}) {
    if (call.takes_pads && length >= 8 && pads_are_safe(lab, left) && probe_padded(lab, call, packed, left))
      return true;
  }
  Input rows = lab.input(length, 2);
  rows.call = call.name;
  rows.documents = packed.documents;
  auto fault = lab.test({"packing", "beside a row with other documents", rows, row_of(rows, 1),
                         matches_from({1, 0}, {}, length, false)});
  if (!fault) return false;
  fault->token = {0, packed.documents[0]};
  lab.find(*fault, call.name,
           fmt::format("{}, {} differs from the same row alone", called,
                       name_of(fault->difference.match.first, rows)),
           "One row's documents are taken for every row's, or rows are mixed.", call.is_promised);
  return true;
}

}  // namespace

void probe_packing(Lab& lab) {
  for (const Call& call : lab.calls("packing")) {
    if (!lab.has_token_outputs()) return lab.skip("packing", "it has no output for each token.");
    if (lab.lengths()[0] < 4) return lab.skip("packing", "three documents need a length of 4 or more.");
    if (!lab.can_resize()) lab.skip("packing", "against each document alone: " + why_not_resized(lab));
    lab.attempt("packing", "the call " + call.name, [&] {
      for (const int64_t length : lab.few_lengths()) {
        if (probe_documents(lab, call, length)) return;
      }
    });
  }
}

}  // namespace grille::audit
