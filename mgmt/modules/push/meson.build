# The chat page, as C strings.
chat_files = configuration_data()
foreach name, file : {'CHAT_HTML': 'chat.html', 'CHAT_JS': 'chat.js'}
  chat_files.set_quoted(name, import('fs').read(file).replace('\\', '\\\\').replace('\n', '\\n'))
endforeach
configure_file(output: 'chat_files.h', configuration: chat_files)
