package rdb

// skipModule passes over a module's id and data, and returns the name of its type.
func (in *input) skipModule() string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	id := in.number()
	in.skipModuleFields()
	var name [9]byte
	for i := range name {
		name[i] = alphabet[id>>(58-6*i)&0x3F]
	}
	return string(name[:])
}

func (in *input) skipModuleFields() {
	const end, signed, unsigned, float, double, text = 0, 1, 2, 3, 4, 5
	for in.err == nil {
		switch opcode := in.number(); opcode {
		case end:
			return
		case signed, unsigned:
			in.number()
		case float:
			in.skip(floatSize)
		case double:
			in.skip(doubleSize)
		case text:
			in.skipString()
		default:
			in.unknown("module opcode %d", opcode)
		}
	}
}

// appendKeyMetadata copies what modules have attached to the next key.
func (in *input) appendKeyMetadata(to []byte) []byte {
	const classSize = 4
	in.record()
	in.each(func() { in.skip(classSize); in.skipModuleFields() })
	for _, part := range in.stop() {
		to = append(to, part...)
	}
	return to
}
