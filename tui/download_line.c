#include "tui/download_line.h"

#include "decode/support/text.h"
#include "tui/say.h"
#include "views/text/download_words.h"

enum { NAME_BYTES = 25 };

static void tell_once(struct download_line *line, const char *name)
{
    uint64_t hash = hash_text(0, name);
    if (id_map_get(&line->told, hash))
        return;
    id_map_put(&line->told, hash, 1);
    say("downloading %s", name);
}

void download_line_show(struct download_line *line, const struct download_progress *progress,
                        bool awaits_names, const char *hint)
{
    char text[2 * NAME_BYTES + sizeof(struct word) * 2] = "", name[NAME_BYTES];
    if (!say_has_terminal()) {
        if (progress->is_running && progress->received_bytes > 0)
            tell_once(line, progress->name);
        return;
    }
    text_copy(name, sizeof name, progress->name);
    if (strcmp(name, progress->name) != 0) {
        text_copy(name, sizeof name - strlen("..."), progress->name);
        text_append(name, sizeof name, "...");
    }
    if (progress->is_running)
        text_append(text, sizeof text, "downloading %s  %s", name,
                    download_words_amount(progress->received_bytes, progress->total_bytes).text);
    else if (awaits_names)
        text_copy(text, sizeof text, "waiting for names");
    if (text[0])
        text_append(text, sizeof text, "  (Ctrl-C %s)", hint);
    say_waiting(text);
}

void download_line_close(struct download_line *line)
{
    say_waiting("");
    id_map_free(&line->told);
}
