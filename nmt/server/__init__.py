"""An HTTP server that speaks the protocol of LibreTranslate. It needs the extra `serve`. Start at `serving.py`."""
