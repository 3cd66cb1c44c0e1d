include "../table.pxi"
