def probe(library):
    return True
