package declared

import "testing"

func TestOffers(t *testing.T) {
	offer := said{"offers": "publickey aes128-ctr aes128-cbc"}
	judgeRows(t, []row{
		{`ssh_offers = "*-cbc"; absent = true`, offer, "fail: the server offers aes128-cbc; expected it to be absent"},
		{`ssh_offers = "password"; absent = true`, offer, "pass"},
		{`ssh_offers = "PublicKey"`, offer, "pass"},
	})
}
