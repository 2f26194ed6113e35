package sshlane

import (
	"encoding/binary"
	"slices"

	"golang.org/x/crypto/ssh"
)

// maxFirstPacket is the most that RFC 4253 makes an implementation take.
const maxFirstPacket = 35000

// keyExchangeInit is the server's first packet, from RFC 4253, section 7.1. The library keeps its own copy to itself.
type keyExchangeInit struct {
	Cookie                         [16]byte `sshtype:"20"`
	KeyExchanges, HostKeys         []string
	CiphersIn, CiphersOut          []string
	MACsIn, MACsOut                []string
	CompressionsIn, CompressionOut []string
	Rest                           []byte `ssh:"rest"`
}

// offeredAlgorithms reads the bytes that followed the server's version line. They are sent in the clear,
// but the key exchange's signature covers that packet. It returns nil if they hold no such packet.
func offeredAlgorithms(packets []byte) []string {
	for len(packets) >= 5 {
		length, padding := int64(binary.BigEndian.Uint32(packets)), int64(packets[4])
		if length <= padding || length+4 > int64(len(packets)) {
			return nil
		}
		var offer keyExchangeInit
		if ssh.Unmarshal(packets[5:4+length-padding], &offer) == nil {
			// "none" is left out here, so that it can only mean a cipher, a MAC or a login without proof.
			compressions := slices.DeleteFunc(offer.CompressionsIn, func(name string) bool { return name == "none" })
			return slices.Concat(offer.KeyExchanges, offer.HostKeys, offer.CiphersIn,
				offer.CiphersOut, offer.MACsIn, offer.MACsOut, compressions)
		}
		packets = packets[4+length:]
	}
	return nil
}

// offers is nil unless the algorithms were seen. The caller holds a.mu.
func (a *attempt) offers() []string {
	algorithms := offeredAlgorithms(a.wire.takeFirstPackets())
	if algorithms == nil {
		return nil
	}
	methods := a.everyMethod
	if methods == nil {
		methods = []string{"none"} // The server let us in at once.
	}
	all := slices.Concat(methods, algorithms)
	slices.Sort(all)
	return slices.Compact(all)
}

func (c *conn) Offers() []string { return c.offers }
