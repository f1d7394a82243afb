package rdb

// decompress unpacks LZF. It checks size, and never allocates by it.
func decompress(packed []byte, size uint64) (text string, ok bool) {
	const firstReference, longRun = 32, 7
	out := make([]byte, 0, 256)
	for len(packed) > 0 && uint64(len(out)) <= size {
		control := int(packed[0])
		packed = packed[1:]
		if control < firstReference {
			if control >= len(packed) {
				return "", false
			}
			out, packed = append(out, packed[:control+1]...), packed[control+1:]
			continue
		}
		run := control >> 5
		if run == longRun && len(packed) > 0 {
			run, packed = run+int(packed[0]), packed[1:]
		}
		if len(packed) == 0 {
			return "", false
		}
		from := len(out) - (control&0x1F<<8 | int(packed[0])) - 1
		if packed = packed[1:]; from < 0 {
			return "", false
		}
		for i := range run + 2 { // a run may overlap its own output
			out = append(out, out[from+i])
		}
	}
	return string(out), uint64(len(out)) == size
}
