#include "common/report/text.h"

#include "common/report/bars.h"
#include "common/report/measured.h"

/* How much of a result is shown. */
typedef struct detail {
    size_t whole_findings; /* the rest get a line each */
    size_t fixes;
    uint32_t bars;
    bool is_bare; /* without PyTorch's line and the figures */
} detail;

static void write_remarks(ss_page *page, ss_remarks remarks)
{
    SS_EACH (remark, remarks) {
        if (remark->is_code)
            ss_page_verbatim(page, remark->label, remark->text);
        else
            ss_page_field(page, remark->label, "%s", remark->text);
    }
}

static void write_headline(ss_page *page, const ss_plan *plan, const ss_finding *finding)
{
    bool is_error = ss_is_error(finding);
    ss_page_put(page, is_error ? SS_BAD : SS_DOUBTFUL, "%s", is_error ? "error" : "warning");
    ss_page_put(page, SS_STRONG, ": %s", ss_finding_kind_name(finding->kind));
    ss_page_put(page, SS_PLAIN, "%s", ss_finding_place(page->text.arena, plan, finding));
    ss_page_end_line(page);
}

void ss_finding_write_text(ss_page *page, const ss_plan *plan, const ss_finding *finding,
                           size_t most_fixes)
{
    write_headline(page, plan, finding);
    write_remarks(page, ss_finding_remarks(page->text.arena, finding, finding, most_fixes));
}

void ss_assumptions_write_text(ss_page *page, const ss_strings *assumptions)
{
    for (size_t i = 0; i < assumptions->count; i++)
        ss_page_field(page, i ? "" : "assumed", "%s", assumptions->at[i]);
}

/* True if something was left out. */
static bool write_findings(ss_page *page, const ss_result *result, detail shown)
{
    const ss_findings *findings = &result->findings;
    bool is_cut = findings->count > shown.whole_findings;
    for (size_t i = 0; i < findings->count; i++) {
        const ss_finding *finding = &findings->at[i];
        if (i <= shown.whole_findings && !shown.is_bare)
            ss_page_end_line(page);
        write_headline(page, result->plan, finding);
        ss_remarks remarks =
            ss_finding_remarks(page->text.arena, finding, findings->at, shown.fixes);
        remarks.count -= shown.is_bare && finding->symptom;
        if (i < shown.whole_findings)
            write_remarks(page, remarks);
        is_cut |= finding->fixes.count > shown.fixes;
    }
    return is_cut;
}

/* Likewise. What a run found out is always shown, since asking again is costly. */
static bool write_body(ss_page *page, const ss_result *result, detail shown)
{
    bool fails = ss_has_error(&result->findings);
    ss_page_put(page, fails ? SS_BAD : SS_GOOD, "%s", fails ? "FAILS" : "OK");
    ss_page_put(page, SS_PLAIN, ": %s", ss_describe_job(page->text.arena, result));
    ss_page_end_line(page);
    bool is_cut = write_findings(page, result, shown);
    ss_page_end_line(page);
    ss_bars_write_text(page, result, shown.bars);
    if (shown.is_bare && fails && !result->ran)
        return true;
    ss_page_end_line(page);
    write_remarks(page, ss_result_remarks(page->text.arena, result));
    if (result->ran && result->ran->measured) {
        ss_page_end_line(page);
        ss_measured_write_text(&page->text, result->plan, result->ran->measured);
    }
    return is_cut || shown.is_bare;
}

static bool has_room(const ss_page *page, size_t lines)
{
    return !page->height || ss_page_lines(page) + lines <= page->height;
}

/* A reader can look a default up, but not a guess. */
static ss_strings guesses_first(ss_arena *arena, const ss_strings *assumptions)
{
    ss_strings ordered = {0};
    for (int defaults = 0; defaults <= 1; defaults++)
        SS_EACH (sentence, *assumptions)
            if (ss_starts_with(*sentence, "Defaults for") == defaults)
                SS_PUSH(arena, ordered, *sentence);
    return ordered;
}

static void write_assumptions(ss_page *page, const ss_result *result, bool is_cut)
{
    ss_strings shown = guesses_first(page->text.arena, &result->assumptions);
    size_t start = page->text.length;
    ss_assumptions_write_text(page, &shown);
    if (!is_cut && has_room(page, 0))
        return;
    while (shown.count && !has_room(page, 1)) {
        page->text.length = start;
        shown.count--;
        ss_assumptions_write_text(page, &shown);
    }
    size_t hidden = result->assumptions.count - shown.count;
    if (hidden)
        ss_page_field(page, "more", "--verbose adds %zu assumption%s%s", hidden,
                      hidden == 1 ? "" : "s", is_cut ? " and other details" : "");
    else
        ss_page_field(page, "more", "--verbose adds further details");
}

void ss_result_write_text(ss_page *page, const ss_result *result)
{
    static const detail details[] = {{SIZE_MAX, SIZE_MAX, UINT32_MAX},
                                     {SIZE_MAX, SIZE_MAX, 12},
                                     {SIZE_MAX, 1, 8},
                                     {1, 1, 4},
                                     {1, 1, 4, .is_bare = true}};
    size_t start = page->text.length;
    bool is_cut = false;
    for (size_t i = 0; i < SS_COUNT(details) && !(i && has_room(page, 1)); i++) {
        page->text.length = start;
        is_cut = write_body(page, result, details[i]);
    }
    write_assumptions(page, result, is_cut);
}
