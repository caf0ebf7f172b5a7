"""Telling Wine, where .ci/windows runs the tests, from Windows."""

import ctypes
import sys

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
