from _libraries.spaces import *
