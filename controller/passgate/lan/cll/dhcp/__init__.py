"""Secured DHCP, round a stock client and a stock server. The elements carry no DHCP: it all passes here."""
