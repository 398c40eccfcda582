from vnn_core.text import counted, one_line, safe_lines, text_table


def test_words_agree_with_their_number():
    phrase = "image[s] that [is not a view|are not views]"
    assert [counted(count, phrase) for count in (0, 1, 221)] == [
        "0 images that are not views",
        "1 image that is not a view",
        "221 images that are not views",
    ]


def test_control_characters_are_spelt_out_and_scripts_are_not():
    assert one_line("a\x1b[2J\n\x9b\u202eb") == r"a\x1b[2J\n\x9b\u202eb"
    assert safe_lines("a\r\nb\x07") == "a\\r\nb\\x07"
    assert one_line(name := "椅子\u3000A\xa0می\u200cز") == name
    assert "\x1b" not in text_table([{"\x1b[1m": "\x1b[2J"}])
