from _libraries.mappings import AttributeDictionary as Munch

munchify = Munch
