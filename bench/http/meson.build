import('fs').copyfile('rates.py', 'brant-http-bench')
import('fs').copyfile('hello.js')
import('fs').copyfile('../demo/demo.py')
import('fs').copyfile('../demo/interrupts.py')
