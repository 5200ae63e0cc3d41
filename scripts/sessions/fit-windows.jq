# From sway's tree, a command for each floating window that reaches beyond its workspace.
.nodes[] | select(.name != "__i3") | .nodes[] | .rect as $room | .floating_nodes[]
| (.rect.height + .deco_rect.height) as $height
| select(.rect.x + .rect.width > $room.x + $room.width
         or .rect.y + .rect.height > $room.y + $room.height)
| "[con_id=\(.id)] resize set \([.rect.width, $room.width] | min) px"
  + " \([$height, $room.height] | min) px, move position center"
