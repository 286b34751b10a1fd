#include "sources/windows/console_font.h"

#include "decode/support/array.h"

#include <wchar.h>
#include <windows.h>

enum { MISSING_GLYPH = 0xffff, IBM_PC_CODE_PAGE = 437 };
enum glyph_verdict { NOT_ASKED, IS_DRAWN, IS_NOT_DRAWN };

static struct {
    uint8_t *verdicts; /* by UTF-16 unit; NULL where everything is drawn */
    HDC context;       /* NULL where the font cannot be asked */
    HFONT handle;
} font;

/* Variables such as WT_SESSION cannot tell: elevation drops them, and a new window inherits them.
 * Nor can the font, since a pseudoconsole names one too. */
static bool is_console_window(void)
{
    wchar_t class[32];
    HWND window = GetConsoleWindow();
    return window && GetClassNameW(window, class, COUNT_OF(class)) &&
           wcscmp(class, L"ConsoleWindowClass") == 0;
}

static bool describe_font(CONSOLE_FONT_INFOEX *described)
{
    HANDLE screen = CreateFileW(L"CONOUT$", GENERIC_READ | GENERIC_WRITE,
                                FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0, NULL);
    if (screen == INVALID_HANDLE_VALUE)
        return false;
    bool is_described = GetCurrentConsoleFontEx(screen, FALSE, described);
    CloseHandle(screen);
    return is_described;
}

/* For a name that it does not know, GDI quietly gives another font. */
static bool select_font(const CONSOLE_FONT_INFOEX *described)
{
    wchar_t face[LF_FACESIZE];
    LOGFONTW wanted = {.lfHeight = described->dwFontSize.Y,
                       .lfWeight = (LONG)described->FontWeight,
                       .lfCharSet = DEFAULT_CHARSET};
    wmemcpy(wanted.lfFaceName, described->FaceName, LF_FACESIZE - 1);
    font.context = CreateCompatibleDC(NULL);
    font.handle = CreateFontIndirectW(&wanted);
    return font.context && font.handle && SelectObject(font.context, font.handle) &&
           GetTextFaceW(font.context, LF_FACESIZE, face) && _wcsicmp(face, wanted.lfFaceName) == 0;
}

void console_font_open(void)
{
    CONSOLE_FONT_INFOEX described = {.cbSize = sizeof described};
    console_font_close();
    if (!is_console_window())
        return;
    if (!describe_font(&described) || !(described.FontFamily & TMPF_TRUETYPE) ||
        !select_font(&described))
        console_font_close();
    font.verdicts = array_allocate(WCHAR_MAX + 1, sizeof *font.verdicts);
}

/* East Asian fonts have lines and blocks, but two cells wide. */
static bool is_in_font(wchar_t code)
{
    WORD index;
    int width, cell_width;
    return GetGlyphIndicesW(font.context, &code, 1, &index, GGI_MARK_NONEXISTING_GLYPHS) == 1 &&
           index != MISSING_GLYPH && GetCharWidth32W(font.context, code, code, &width) &&
           GetCharWidth32W(font.context, '0', '0', &cell_width) && 2 * width < 3 * cell_width;
}

/* A raster font has no more than this, and any other has at least this. */
static bool is_in_code_page(wchar_t code)
{
    char encoded[4];
    BOOL is_replaced = FALSE;
    return WideCharToMultiByte(GetOEMCP() == CP_UTF8 ? IBM_PC_CODE_PAGE : CP_OEMCP,
                               WC_NO_BEST_FIT_CHARS, &code, 1, encoded, sizeof encoded, NULL,
                               &is_replaced) == 1 &&
           !is_replaced;
}

bool console_font_has(uint32_t code)
{
    if (!font.verdicts || code > WCHAR_MAX)
        return !font.verdicts;
    if (font.verdicts[code] == NOT_ASKED) {
        bool is_drawn = font.context ? is_in_font((wchar_t)code) : is_in_code_page((wchar_t)code);
        font.verdicts[code] = is_drawn ? IS_DRAWN : IS_NOT_DRAWN;
    }
    return font.verdicts[code] == IS_DRAWN;
}

void console_font_close(void)
{
    if (font.context)
        DeleteDC(font.context);
    if (font.handle)
        DeleteObject(font.handle);
    free(font.verdicts);
    memset(&font, 0, sizeof font);
}
