package feed

// Admit lets a benchmark time the check alone.
var Admit = admit
