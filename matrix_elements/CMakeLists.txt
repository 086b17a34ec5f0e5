fpe_publish_headers(include/fpe)
