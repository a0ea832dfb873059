// Package hwloc reads the XML that hwloc's lstopo writes, in versions 1, 2 and 3
// of the format. It needs no hwloc library.
package hwloc
