from _libraries.mappings import AttributeDictionary as EasyDict
