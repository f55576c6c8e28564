"""Streams of llama.cpp that are not in OpenAI's form."""

from joulemark._proxy.exchange import Exchange


def test_a_native_stream_ends_with_its_flag_and_has_its_counts():
    stream = (
        b'data: {"content":"a","stop":false}\n\n'
        b'data: {"content":"b","stop":false}\n\n'
        b'data: {"content":"","stop":true,"tokens_predicted":2,"tokens_evaluated":5}\n\n'
    )
    exchange = Exchange("/completions", b'{"stream": true}', None)
    assert exchange.take(stream) + exchange.rest() == stream
    assert (exchange.finished, exchange.failed, exchange._tokens()) == (True, False, (5, 2, 0))


def test_an_error_field_is_a_failure():
    exchange = Exchange("/v1/chat/completions", b'{"stream": true}', None)
    exchange.take(b'error: {"code":400,"message":"too long"}\n\ndata: [DONE]\n\n')
    assert exchange.failed
