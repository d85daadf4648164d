# Libraries of their own, on the public headers alone, so that libbrant gains no dependency.
subdir('client')
subdir('http')
subdir('connectors')
subdir('push')
