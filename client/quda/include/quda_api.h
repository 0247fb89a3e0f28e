/* Chroma includes a header of this name, and needs nothing from it. */
