from _libraries.mappings import NestedDictionary as Dict
