/* The keys of symbol stores, and the addresses of servers. */
#include "tests/support/check.h"

#include "sources/symbols/stores/keys.h"
#include "sources/symbols/stores/url.h"

static const char *path_of(const struct module *module, bool is_for_image)
{
    static struct store_key key;
    return key_make(&key, module, is_for_image) ? key.path : "none";
}

TEST(a_pe_file_and_its_pdb_have_a_symbol_server_s_keys)
{
    static const uint8_t guid[] = {0xf6, 0x72, 0x7b, 0x49, 0x0a, 0x39, 0xfc, 0x44,
                                   0x87, 0x8e, 0x5a, 0x2d, 0x63, 0xb6, 0xcc, 0x4b};
    struct module module = {.size = 0xc2000, .path = "C:\\Windows\\Foo.exe"};
    assert_string_equal(path_of(&module, true), "none");
    assert_string_equal(path_of(&module, false), "none");
    module.identity.timestamp = 0x042d574e;
    identity_set_pdb(&module.identity, guid, 26, "D:\\out\\Foo.pdb");
    assert_string_equal(path_of(&module, true), "Foo.exe/042D574Ec2000/Foo.exe");
    assert_string_equal(path_of(&module, false),
                        "Foo.pdb/497B72F6390A44FC878E5A2D63B6CC4B1a/Foo.pdb");
}

TEST(a_build_id_loses_perf_s_padding)
{
    uint8_t id[20] = {0xab, 1, 2, 3, 4, 5, 6, 0};
    struct module module = {.path = "/memfd:x (deleted)"};
    identity_set_build_id(&module.identity, id, sizeof id);
    assert_string_equal(path_of(&module, false), "ab01020304050600/debuginfo");
    module.identity.build_id[16] = 1;
    assert_string_equal(path_of(&module, true),
                        "ab01020304050600000000000000000001000000/executable");
}

TEST(only_a_plain_name_makes_a_path)
{
    static const char *const plain[] = {
        "a.pdb", "libstdc++-6.dll", "a b", "console.dll", "com10", "com", "\u00e9.sys", ".hidden"};
    static const char *const hostile[] = {
        "",        ".",      "..",   "..;",      "a/b",     "a\\b",       "c:a", "a:stream",
        "a.",      "a ",     "%2e",  "a\n",      "a\x7f",   "a\xff",      "a*",  "CON",
        "nul.pdb", "Aux .x", "COM1", "lpt9.dll", "CONOUT$", "com\u00b9.x"};
    char endless[KEY_NAME_BYTES + 1] = "";
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        assert_true(key_is_plain_name(plain[i]));
    for (size_t i = 0; i < COUNT_OF(hostile); i++)
        if (key_is_plain_name(hostile[i]))
            fail_msg("'%s' passed", hostile[i]);
    assert_false(key_is_plain_name(memset(endless, 'a', KEY_NAME_BYTES)));
}

static struct url parsed(const char *text)
{
    struct url url;
    assert_true(url_parse(&url, text));
    return url;
}

TEST(a_url_is_taken_apart)
{
    struct url url = parsed("HTTPS://me:a%40b:c@d@[::1]:8443/my files//?key=1#end");
    assert_true(url.is_secure);
    assert_string_equal(url.user, "me");
    assert_string_equal(url.password, "a@b:c@d");
    assert_string_equal(url.host, "[::1]:8443");
    assert_int_equal(url_port(&url), 8443);
    assert_true(url_descend(&url, "a+b/c?"));
    assert_string_equal(url.target, "/my%20files/a%2Bb/c%3F?key=1");
    url = parsed("http://host");
    assert_string_equal(url.target, "/");
    assert_int_equal(url_port(&url), 80);
}

TEST(a_bad_url_is_refused)
{
    static const char *const bad[] = {"host/a",      "file:///a",  "http://",        "http://a b/",
                                      "http://a:0",  "http://a:x", "http://a:65536", "http://[::1",
                                      "http://a\\b", "httpss://a", "http://me@"};
    struct url url;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (url_parse(&url, bad[i]))
            fail_msg("'%s' passed", bad[i]);
}

TEST(a_redirection_is_resolved_and_keeps_credentials_only_for_their_host)
{
    static const struct {
        const char *location, *host, *target, *user;
    } cases[] = {
        {"g", "a", "/b/g", "me"},
        {"/g?x:y", "a", "/g?x:y", "me"},
        {"?y", "a", "/b/c?y", "me"},
        {"//z/g", "z", "/g", ""},
        {"https://A/g", "A", "/g", "me"},
        {"https://a:1", "a:1", "/", ""},
        {"/g\r\nX", "a", "/g%0D%0AX", "me"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url = parsed("https://me:secret@a/b/c?q/r");
        assert_true(url_follow(&url, cases[i].location));
        assert_true(url.is_secure);
        assert_string_equal(url.host, cases[i].host);
        assert_string_equal(url.target, cases[i].target);
        assert_string_equal(url.user, cases[i].user);
        assert_false(url_follow(&url, "file:/etc/passwd"));
    }
}

static bool is_loopback(const char *text)
{
    struct url url = parsed(text);
    return url_is_loopback(&url);
}

TEST(loopback_is_known_by_its_names)
{
    assert_true(is_loopback("http://LocalHost:1") && is_loopback("http://a.localhost") &&
                is_loopback("http://127.3.2.1") && is_loopback("http://[::1]:1"));
    assert_false(is_loopback("http://127.example") || is_loopback("http://localhost.example") ||
                 is_loopback("http://localhost@example"));
}

RUN_TESTS(T(a_pe_file_and_its_pdb_have_a_symbol_server_s_keys), T(a_build_id_loses_perf_s_padding),
          T(only_a_plain_name_makes_a_path), T(a_url_is_taken_apart), T(a_bad_url_is_refused),
          T(a_redirection_is_resolved_and_keeps_credentials_only_for_their_host),
          T(loopback_is_known_by_its_names))
