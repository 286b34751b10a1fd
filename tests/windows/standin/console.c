/* What a Windows console does and Wine's does not: it stalls, is resized, and reports the mouse. */
#include "tests/windows/standin/font.h"
#include "tests/windows/standin/standin.h"

#include <stdatomic.h>

static atomic_bool is_stalled;

/* As while text is being selected in it. */
static void wait_while_stalled(void)
{
    if (is_stalled)
        note("the screen is stalled");
    while (is_stalled)
        Sleep(20);
}

/* PDCurses draws with one or the other, depending on the console. */
static BOOL WINAPI write_text(HANDLE console, const void *text, DWORD length, DWORD *written,
                              void *reserved)
{
    wait_while_stalled();
    wchar_t *drawn = array_duplicate(text, length * sizeof *drawn);
    for (DWORD i = 0; i < length; i++)
        drawn[i] = as_drawn(drawn[i]);
    BOOL is_done = WriteConsoleW(console, drawn, length, written, reserved);
    free(drawn);
    return is_done;
}

static BOOL WINAPI write_cells(HANDLE console, const CHAR_INFO *cells, COORD size, COORD from,
                               SMALL_RECT *to)
{
    wait_while_stalled();
    size_t count = (size_t)size.X * (size_t)size.Y;
    CHAR_INFO *drawn = array_duplicate(cells, count * sizeof *drawn);
    for (size_t i = 0; i < count; i++)
        drawn[i].Char.UnicodeChar = as_drawn(drawn[i].Char.UnicodeChar);
    BOOL is_done = WriteConsoleOutputW(console, drawn, size, from, to);
    free(drawn);
    return is_done;
}

/* Wine goes on showing the program's screen, so the log tells which one Windows would show. */
static BOOL WINAPI show_screen(HANDLE screen)
{
    note("showing the %s screen", screen == GetStdHandle(STD_OUTPUT_HANDLE) ? "shell's" : "own");
    return SetConsoleActiveScreenBuffer(screen);
}

static void stall(const long *numbers)
{
    is_stalled = numbers[0];
}

static HANDLE open_console(const wchar_t *name)
{
    return CreateFileW(name, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL,
                       OPEN_EXISTING, 0, NULL);
}

static void post(INPUT_RECORD record)
{
    HANDLE input = open_console(L"CONIN$");
    WriteConsoleInputW(input, &record, 1, &(DWORD){0});
    CloseHandle(input);
}

static void shrink(const long *numbers)
{
    COORD size = {(SHORT)numbers[0], (SHORT)numbers[1]};
    HANDLE output = open_console(L"CONOUT$");
    SetConsoleWindowInfo(output, TRUE, &(SMALL_RECT){0, 0, size.X - 1, size.Y - 1});
    SetConsoleScreenBufferSize(output, size);
    CloseHandle(output);
    post((INPUT_RECORD){WINDOW_BUFFER_SIZE_EVENT, {.WindowBufferSizeEvent = {size}}});
}

static void click(const long *numbers)
{
    COORD place = {(SHORT)numbers[0], (SHORT)numbers[1]};
    post((INPUT_RECORD){MOUSE_EVENT, {.MouseEvent = {place, FROM_LEFT_1ST_BUTTON_PRESSED, 0, 0}}});
    post((INPUT_RECORD){MOUSE_EVENT, {.MouseEvent = {place, 0, 0, 0}}});
}

HOOKS({"WriteConsoleW", write_text, NULL}, {"WriteConsoleOutputW", write_cells, NULL},
      {"SetConsoleActiveScreenBuffer", show_screen, NULL})
ORDERS({"stall", stall}, {"shrink", shrink}, {"click", click})
